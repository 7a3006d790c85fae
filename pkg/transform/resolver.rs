//! The list of transforms, and the way through it to a batch.

use std::sync::Arc;

use anyhow::Result;

use super::change_cause::ChangeCause;
use super::controller_fields::ControllerFields;
use super::create_only::CreateOnly;
use super::images::{Images, Relocation, Relocator};
use super::only::Only;
use super::pull_secrets::PullSecrets;
use super::stage::{Provenance, Transform, Transformed};
use crate::engine::{self, Batch, ClusterView, Options};
use crate::object::{Object, Selector};

/// What a step says that bears on its objects.
#[derive(Default)]
pub struct TransformSettings {
    pub selector: Option<Selector>,
    pub change_cause: Option<ChangeCause>,
    /// Without the keys that name providers.
    pub images: Images,
    pub pull_secrets: PullSecrets,
    pub is_create_only: bool,
    pub only: Option<Only>,
}

pub struct Transforms(Vec<Box<dyn Transform>>);

impl Transforms {
    pub fn new(settings: &TransformSettings, relocation: Option<&Arc<Relocation>>) -> Self {
        let mut list: Vec<Box<dyn Transform>> = Vec::new();
        if let Some(selector) = &settings.selector {
            list.push(Box::new(selector.clone()));
        }
        if let Some(only) = settings.only {
            list.push(Box::new(only));
        }
        if let Some(cause) = &settings.change_cause {
            list.push(Box::new(cause.clone()));
        }
        list.push(Box::new(ControllerFields));
        list.push(Box::new(settings.images.clone()));
        if let Some(relocation) = relocation {
            list.push(Box::new(Relocator::new(relocation.clone())));
        }
        list.push(Box::new(settings.pull_secrets.clone()));
        if settings.is_create_only {
            list.push(Box::new(CreateOnly));
        }
        Self(list)
    }

    pub fn conclude(&self) -> Result<()> {
        self.0.iter().try_for_each(|transform| transform.conclude())
    }

    pub fn apply(&self, provenance: Provenance, objects: Vec<Object>) -> Transformed {
        let mut all = Transformed {
            provenance,
            objects,
            unselected: Vec::new(),
        };
        for transform in &self.0 {
            transform.apply(&mut all);
        }
        all
    }
}

/// Makes batches of one source's objects, each of which has its namespace.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub view: ClusterView<'a>,
    pub transforms: &'a Transforms,
    pub provenance: Provenance,
    pub options: Options,
}

impl Resolver<'_> {
    pub async fn batch(&self, objects: Vec<Object>) -> Result<Batch> {
        let transformed = self.transforms.apply(self.provenance, objects);
        engine::resolve(self.view, transformed.objects, None, self.options).await
    }
}
