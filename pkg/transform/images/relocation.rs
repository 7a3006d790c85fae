//! Points the images that a bundle declares at the place to which Porter has copied them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::finder;
use super::mention::Certainty;
use super::reference::ImageRef;
use crate::error::Problem;
use crate::event;
use crate::object::Fields;
use crate::transform::stage::{Transform, Transformed};

/// An entry of `images` in a `porter.yaml`.
#[derive(Clone, Debug)]
pub struct DeclaredImage(pub ImageRef);

impl DeclaredImage {
    /// A digest decides, as it does for a container runtime.
    pub fn covers(&self, image: &ImageRef) -> bool {
        let Self(own) = self;
        own.name == image.name
            && match image.digest {
                Some(_) => own.digest == image.digest,
                None => own.tag_or_latest() == image.tag_or_latest(),
            }
    }
}

#[derive(Debug, Default)]
pub struct Relocation {
    /// Each image with its copy.
    pub images: Vec<(DeclaredImage, ImageRef)>,
    /// Every copy, that of the bundle's own image too.
    pub copies: BTreeSet<String>,
    /// What Porter's templates give instead, by reference, such as `bundle.images.web.repository`.
    pub references: Vec<(String, String)>,
}

impl Relocation {
    fn relocated(&self, image: &ImageRef) -> Option<ImageRef> {
        // Porter's templates give the copy's repository with the original's tag, which it does not have.
        let is_copy = |(DeclaredImage(own), copy): &&(DeclaredImage, ImageRef)| {
            let is_by_tag = image.digest.is_none() && image.tag.is_some();
            is_by_tag && copy.name == image.name && own.tag == image.tag
        };
        let covering = self.images.iter().find(|(own, _)| own.covers(image));
        let (DeclaredImage(own), copy) = covering.or_else(|| {
            let copies = Vec::from_iter(self.images.iter().filter(is_copy));
            let first = *copies.first()?;
            let is_clear = copies.iter().all(|(_, copy)| *copy == first.1);
            is_clear.then_some(first)
        })?;
        let mut copy = copy.clone();
        // Runtimes ignore a tag beside a digest, and some operators read the version from it.
        if copy.digest.is_some() {
            copy.tag = image.tag.clone().or(own.tag.clone());
        }
        Some(copy)
    }
}

/// A relocation, with what it has done in one step.
pub struct Relocator {
    relocation: Arc<Relocation>,
    /// Each image as written, with what it has become.
    moved: RefCell<BTreeMap<String, String>>,
    /// Each image, with the first object that has it.
    left: RefCell<BTreeMap<String, String>>,
}

impl Relocator {
    pub fn new(relocation: Arc<Relocation>) -> Self {
        let (moved, left) = Default::default();
        Self {
            relocation,
            moved,
            left,
        }
    }
}

impl Transform for Relocator {
    fn apply(&self, all: &mut Transformed) {
        let (mut moved, mut left) = (self.moved.borrow_mut(), self.left.borrow_mut());
        for object in &mut all.objects {
            let id = object.id();
            finder::rewrite(&mut object.value, &mut |mention| {
                let image = mention.image.as_ref()?;
                let relocated = self.relocation.relocated(image);
                if relocated.is_none()
                    && mention.certainty >= Certainty::Likely
                    && !self.relocation.copies.contains(&image.identity())
                {
                    let place = || id.qualified();
                    left.entry(mention.text.into()).or_insert_with(place);
                }
                let copy = relocated?.to_string();
                moved.insert(mention.text.into(), copy.clone());
                Some(copy)
            });
        }
    }

    fn conclude(&self) -> anyhow::Result<()> {
        for (image, copy) in self.moved.take() {
            event::note(format_args!("Using {copy} for {image}"));
        }
        let left = self.left.take();
        if left.is_empty() {
            return Ok(());
        }
        let lines = left
            .iter()
            .map(|(image, id)| format!("\n  `{image}`, in {id}"));
        event::warn(
            Problem::new(format!(
                "these images were not copied with the bundle, so they are pulled from their own \
                 registries:{}",
                String::from_iter(lines)
            ))
            .hint("declare them under `images` in `porter.yaml`; `kubernetes images` prints that block"),
        );
        Ok(())
    }
}
