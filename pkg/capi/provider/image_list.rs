//! The images that a bundle's files use, as far as they can be told before it runs.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::capi::variables::{Text, Variables};
use crate::error::Problem;
use crate::event;
use crate::object::Object;
use crate::transform::{ImageRef, Images, used_by};

/// Stands for a variable that has no value yet. It is valid wherever a word is.
const UNSET: &str = "unset-variable";

#[derive(Default)]
pub struct ImageList {
    pub found: BTreeSet<String>,
    /// Why there may be more.
    pub gaps: BTreeSet<String>,
    /// For what is added next.
    pub overrides: Images,
}

impl ImageList {
    /// `owner` is the provider, or cert-manager, whose components these are.
    pub fn add(&mut self, owner: Option<&str>, mut objects: Vec<Object>) {
        let values = objects.iter_mut().map(|object| &mut object.value);
        match owner {
            Some(owner) => values.for_each(|value| self.overrides.apply(owner, value)),
            None => self.overrides.apply_to_all(values.collect()),
        }
        for object in &objects {
            for image in used_by(object) {
                if image.contains(UNSET) || image.contains("${") {
                    let (origin, image) = (&object.origin, image.replace(UNSET, "${…}"));
                    let gap = format!("{origin}: the image `{image}` has a variable with no value");
                    self.gaps.insert(gap);
                } else if ImageRef::parse(&image).is_some() {
                    self.found.insert(image);
                }
            }
        }
    }

    pub fn add_read(&mut self, objects: Result<Vec<Object>>) {
        match objects {
            Ok(objects) => self.add(None, objects),
            Err(error) => _ = self.gaps.insert(Problem::of(&error).message),
        }
    }

    pub fn add_text(&mut self, owner: Option<&str>, text: &Text, variables: &Variables) {
        let mut unset = text.variables();
        unset.retain(|it| it.default.is_none() && variables.get(&it.name).is_none());
        let unset = unset.into_iter().map(|it| (it.name, UNSET.into()));
        let objects = text.sketch(&variables.overridden_by(&unset.collect()));
        if objects.is_empty() {
            let gap = format!("`{}` gives no objects with these variables", text.source());
            self.gaps.insert(gap);
        }
        self.add(owner, objects);
    }

    pub fn warn_of_gaps(&self) {
        for gap in &self.gaps {
            event::warn(format_args!("the list of images may be incomplete: {gap}"));
        }
    }
}
