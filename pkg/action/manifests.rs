//! Applying or deleting a step's manifests, with what covers only them: `prune` and `applySet`.

use anyhow::Result;
use serde_json::Value;

use super::Run;
use super::load::Loaded;
use crate::engine::{ApplySet, Batch, Handle};

pub struct Manifests {
    batch: Batch,
    handles: Vec<Handle>,
    set: Option<ApplySet>,
}

impl Manifests {
    pub async fn prepare(run: &Run<'_>, loaded: Loaded) -> Result<Self> {
        let Loaded { objects, unselected: _unselected, unread: _unread } = loaded;
        let Run { engine, step, .. } = run;
        let is_uninstall = run.action().is_uninstall();
        let mut batch = match is_uninstall {
            true => engine.resolve_for_delete(objects, step.namespace()).await?,
            false => engine.resolve(objects, step.namespace()).await?,
        };
        // A set's identity includes its namespace, which `render` knows only from the step.
        let set = step
            .apply_set()
            .zip(step.namespace().or(engine.default_namespace))
            .map(|(name, namespace)| ApplySet::new(name, namespace));
        if let Some(set) = &set {
            set.label(&mut batch)?;
            engine.check_set(set, &batch).await?;
        }
        Ok(Self { handles: batch.handles(), batch, set })
    }

    pub fn set_id(&self) -> Option<&str> {
        self.set.as_ref().map(ApplySet::id)
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.handles.clone()
    }

    pub fn objects(&self, run: &Run) -> Result<Vec<Value>> {
        let ordered = if run.action().is_uninstall() {
            self.batch.in_delete_order(&run.engine)?
        } else {
            self.batch.in_apply_order()?
        };
        Ok(ordered.into_iter().map(|object| object.value.clone()).collect())
    }

    pub async fn carry_out(&mut self, run: &Run<'_>) -> Result<()> {
        let Run { engine, step, .. } = run;
        let batch = std::mem::take(&mut self.batch);
        match (&self.set, run.action().is_uninstall()) {
            (Some(set), true) => engine.delete_set(set, batch, step.selector()).await,
            (Some(set), false) => engine.apply_set(set, batch).await,
            (None, true) => engine.delete(&batch).await,
            (None, false) => {
                engine.apply(&batch).await?;
                match step.selector().filter(|_| step.prune == Some(true) && step.has_manifests()) {
                    Some(selector) => engine.prune(&batch, selector, step.namespace().is_some()).await,
                    None => Ok(()),
                }
            }
        }
    }
}
