//! The `images` command.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::vendor;
use crate::capi::provider::ImageList;
use crate::error::Problem;
use crate::event;
use crate::porter::{Declarations, Script};
use crate::transform::{DeclaredImage, ImageRef};
use crate::words::counted;

#[derive(Serialize)]
pub struct ImageBlock {
    /// By alias. What is declared stays as it is, since templates and other mixins may use it.
    pub images: Map<String, Value>,
    /// The images that were not declared.
    missing: Vec<String>,
    /// Whether every file and every image's name could be read.
    complete: bool,
}

/// `surveys` has the bundle's actions once for each choice of parameters.
pub async fn list_images(
    surveys: &[Vec<Script>],
    declarations: Declarations,
) -> Result<ImageBlock> {
    let aliases = declarations.0.keys();
    let declared = aliases.map(|alias| declarations.image(alias));
    let mut declared: Vec<DeclaredImage> = declared.collect::<Result<_>>()?;
    let mut list = ImageList::default();
    for scripts in surveys {
        let more = vendor::images(scripts).await?;
        list.found.extend(more.found);
        list.gaps.extend(more.gaps);
    }
    list.warn_of_gaps();
    let mut block = ImageBlock {
        images: declarations.0,
        missing: Vec::new(),
        complete: list.gaps.is_empty(),
    };
    let mut used = Vec::from_iter(list.found.iter().filter_map(|it| ImageRef::parse(it)));
    // An entry with a tag and a digest serves for either alone.
    used.sort_by_key(|image| image.tag.is_none() || image.digest.is_none());
    for image in used {
        if !Declarations::is_pending(&image) && !declared.iter().any(|it| it.covers(&image)) {
            block.add(&image);
            declared.push(DeclaredImage(image));
        }
    }
    block.missing.sort();
    Ok(block)
}

impl ImageBlock {
    fn add(&mut self, image: &ImageRef) {
        // A dot would end the alias in a template.
        let name = image.short_name().replace('.', "-");
        let (mut alias, mut count) = (name.clone(), 1);
        while self.images.contains_key(&alias) {
            count += 1;
            alias = format!("{name}-{count}");
        }
        let mut entry = json!({"repository": image.repository});
        if image.tag.is_some() || image.digest.is_none() {
            entry["tag"] = image.tag_or_latest().into();
        }
        if let Some(digest) = &image.digest {
            entry["digest"] = digest.as_str().into();
        }
        self.images.insert(alias, entry);
        self.missing.push(image.to_string());
    }

    /// Whether `file` declares every image. It is an error if that cannot be told.
    pub fn check(&self, file: &str) -> Result<bool> {
        if !self.missing.is_empty() {
            let (count, all) = (
                counted(self.missing.len(), "image"),
                self.missing.join("`\n  `"),
            );
            event::warn(
                Problem::new(format!("`{file}` lacks {count}:\n  `{all}`"))
                    .hint("replace its `images` with the block that this command prints"),
            );
            return Ok(false);
        }
        ensure!(
            self.complete,
            Problem::new(format!("cannot tell whether `{file}` declares every image"))
                .hint("mend what the warnings name; `--param` and `--set` give values")
        );
        Ok(true)
    }
}
