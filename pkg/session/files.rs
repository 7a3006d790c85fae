//! A step's files, read once and ahead of its first write.

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::run::ScriptRun;
use crate::porter::{ClusterSetup, Step};
use crate::source::{self, LoadedManifests, Origins};
use crate::transform::Transforms;

pub struct StepFiles {
    pub origins: Origins,
    pub transforms: Transforms,
    pub loaded: LoadedManifests,
    /// One for each of the step's setups. A fault in them must not wait until their cluster has been made.
    pub of_clusters: Vec<Option<StepFiles>>,
}

impl StepFiles {
    pub async fn read(script: &ScriptRun<'_>, step: &Step) -> Result<Self> {
        let origins = Origins::new(step.catalog.clone());
        let transforms = Transforms::new(&step.transforms, script.script.relocation.as_ref());
        let of_cluster = async |setup: &ClusterSetup| {
            let Some(step) = &setup.manifests else {
                return Ok(None);
            };
            let files = Box::pin(Self::read(script, step)).await.map(Some);
            files.with_context(|| format!("the `manifests` of cluster `{}`", setup.name))
        };
        let (loaded, of_clusters) = futures::try_join!(
            source::load(&step.work, &origins, &transforms),
            try_join_all(step.setups.iter().map(of_cluster)),
        )?;
        Ok(Self {
            origins,
            transforms,
            loaded,
            of_clusters,
        })
    }
}
