//! The images that a `porter.yaml` declares, and the mapping that tells where Porter has copied them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use super::bundle::text_of;
use super::input::{Input, is_bundle};
use super::invocation::{Selection, bundle_json_path};
use crate::error::Problem;
use crate::object::Fields;
use crate::transform::{DeclaredImage, ImageRef, Relocation};
use crate::yaml;

/// Beside `porter.yaml` in a bundle's image.
pub const RELOCATION_MAPPING: &str = "relocation-mapping.json";
const PENDING_DIGEST: &str =
    "sha256:0000000000000000000000000000000000000000000000000000000000000000";

/// The `images` of a `porter.yaml`, by alias.
#[derive(Default)]
pub struct Declarations(pub Map<String, Value>);

impl Declarations {
    pub fn of(input: &Input) -> Result<Self> {
        // To Porter, the tag `1.10` is text.
        let document = yaml::parse_settings(&input.text, &input.name)?;
        match &document["images"] {
            Value::Object(entries) => Ok(Self(entries.clone())),
            Value::Null => Ok(Self::default()),
            _ => bail!(
                Problem::new(format!("`{}`: `images` is not a map", input.name))
                    .hint("write `images: {web: {repository: nginx, tag: \"1.27\"}}`")
            ),
        }
    }

    pub fn image(&self, alias: &str) -> Result<DeclaredImage> {
        let part = |sign: &str, field: &str| {
            let text = text_of(&self.0[alias][field]).filter(|text| !text.is_empty());
            text.map_or(String::new(), |text| format!("{sign}{text}"))
        };
        let text = part("", "repository") + &part(":", "tag") + &part("@", "digest");
        let image = ImageRef::parse(&text).with_context(|| {
            Problem::new(format!(
                "`images.{alias}`: `{text}` is not an image reference"
            ))
            .hint("give it a `repository`, and a `tag` or a whole `digest` in fields of their own")
        })?;
        Ok(DeclaredImage(image))
    }

    /// Values for the templates of the digests that only `porter build` looks up. They are for listing images.
    pub fn pending_digests(&self) -> Vec<(String, String)> {
        let pending = self
            .0
            .iter()
            .filter(|(_, it)| it.text("/digest").is_empty());
        let stand_in = |(alias, _)| {
            (
                format!("bundle.images.{alias}.digest"),
                PENDING_DIGEST.into(),
            )
        };
        pending.map(stand_in).collect()
    }

    /// Whether `image` was made with one of [`Self::pending_digests`].
    pub fn is_pending(image: &ImageRef) -> bool {
        image.digest.as_deref() == Some(PENDING_DIGEST)
    }
}

/// The bundle's relocation, if any, and `selection` with the values that templates then have.
pub fn relocate(input: &Input, selection: &Selection) -> Result<(Selection, Option<Relocation>)> {
    let relocation = read(input, selection.relocation_mapping.as_deref())?;
    let mut selection = selection.clone();
    if let Some(relocation) = &relocation
        && is_bundle(&input.value)
    {
        selection
            .references
            .splice(..0, relocation.references.clone());
    }
    Ok((selection, relocation))
}

/// From the `given` mapping, else from the one that Porter puts into a bundle that it has pulled.
fn read(input: &Input, given: Option<&Path>) -> Result<Option<Relocation>> {
    let porters = bundle_json_path().with_file_name("app");
    let porters = porters.join(RELOCATION_MAPPING);
    let file = match given {
        Some(file) => file,
        None if porters.exists() => &porters,
        None => return Ok(None),
    };
    let declarations = if given.is_some() && is_bundle(&input.value) {
        Declarations::of(input)?
    } else {
        Declarations::of(&Input::read(Some(&file.with_file_name("porter.yaml")))?)?
    };
    let mapping = read_mapping(file)?;
    let image_map = file.with_file_name("image-map.json");
    let keys = if image_map.exists() {
        read_json(&image_map)?
    } else {
        Value::Null
    };
    let mut relocation = Relocation::default();
    relocation
        .copies
        .extend(mapping.values().map(ImageRef::identity));
    for alias in declarations.0.keys() {
        let DeclaredImage(mut image) = declarations.image(alias)?;
        let key = match ImageRef::parse(keys[alias].text("/image")) {
            Some(key) => Some(key),
            None => key_of(&image, alias, &mapping)?,
        };
        if let Some((key, copy)) = key.and_then(|key| mapping.get_key_value(&key)) {
            image.digest = key.digest.clone().or(image.digest).or(copy.digest.clone());
            relocation.references.extend(references_to(alias, copy));
            relocation.images.push((DeclaredImage(image), copy.clone()));
        }
    }
    Ok(Some(relocation))
}

/// The templates that get another value once the image `alias` is at `place`. Any other stays as `porter.yaml` has it.
pub fn references_to(alias: &str, place: &ImageRef) -> Vec<(String, String)> {
    let fields = [
        ("repository", Some(place.familiar_name().to_owned())),
        ("tag", place.tag.clone()),
        ("digest", place.digest.clone()),
    ];
    let reference = |(field, text): (&str, Option<String>)| {
        Some((format!("bundle.images.{alias}.{field}"), text?))
    };
    fields.into_iter().filter_map(reference).collect()
}

/// Outside a bundle's image, nothing tells which digest `porter build` found for a tag.
fn key_of(
    image: &ImageRef,
    alias: &str,
    mapping: &BTreeMap<ImageRef, ImageRef>,
) -> Result<Option<ImageRef>> {
    let may_be_it = |key: &&ImageRef| {
        key.name == image.name
            && match (&key.digest, &image.digest) {
                (Some(one), Some(other)) => one == other,
                (Some(_), None) => key.tag.is_none() || key.tag == image.tag,
                (None, _) => key.tag_or_latest() == image.tag_or_latest(),
            }
    };
    let keys = Vec::from_iter(mapping.keys().filter(may_be_it));
    if keys.iter().any(|key| key.digest != keys[0].digest) {
        bail!(
            Problem::new(format!(
                "`images.{alias}`: the relocation mapping has several digests of `{}`",
                image.repository
            ))
            .hint("give the entry its `digest`")
        );
    }
    Ok(keys.first().copied().cloned())
}

fn read_json(file: &Path) -> Result<Value> {
    yaml::parse_value(&yaml::read_text(file)?, &file.display().to_string())
}

fn read_mapping(file: &Path) -> Result<BTreeMap<ImageRef, ImageRef>> {
    let problem = |fault: &str| {
        Problem::new(format!("`{}` {fault}", file.display()))
            .hint("a relocation mapping is a JSON object of images and their copies, as in `porter archive`")
    };
    let Value::Object(entries) = read_json(file)? else {
        bail!(problem("is not a map"));
    };
    let mut mapping = BTreeMap::new();
    for (key, copy) in &entries {
        let pair = ImageRef::parse(key).zip(ImageRef::parse(copy.text("")));
        let fault = || problem(&format!("does not map an image to an image at `{key}`"));
        mapping.extend([pair.with_context(fault)?]);
    }
    Ok(mapping)
}
