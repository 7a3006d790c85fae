//! Applying or deleting a step's manifests, with what covers only them: `prune` and `applySet`.

use anyhow::{Result, bail};
use serde_json::Value;

use super::Run;
use super::load::Loaded;
use crate::client::ObjectRef;
use crate::engine::{ApplySet, Batch, Engine, Unselected};
use crate::error::Problem;
use crate::object::{Fields, mask};

pub struct Manifests {
    batch: Batch,
    handles: Vec<ObjectRef>,
    unselected: Unselected,
    set: Option<ApplySet>,
}

impl Manifests {
    pub async fn prepare(run: &Run<'_>, loaded: Loaded) -> Result<Self> {
        let Loaded {
            objects,
            unselected,
            unread,
        } = loaded;
        unselected.iter().for_each(|object| mask::learn(object));
        let (step, installation, is_uninstall) = (
            run.step,
            run.session.installation(),
            run.action().is_uninstall(),
        );
        let elsewhere = match (step.apply_set(), step.namespace()) {
            (Some(name), None) => {
                run.engine
                    .find_set(name, &objects, &installation, is_uninstall)
                    .await?
            }
            _ => None,
        };
        // A set's objects went to the default namespace of the kubeconfig that installed it.
        let default_namespace = match &elsewhere {
            Some(namespace) => Some(namespace.as_str()),
            None => run.engine.default_namespace,
        };
        let engine = Engine {
            default_namespace,
            ..run.engine
        };
        let namespace = step.namespace().or(default_namespace);
        let placed = objects
            .iter()
            .filter(|object| !object.namespace().is_empty())
            .map(|object| object.id());
        let placed: std::collections::HashSet<_> = placed.collect();
        let mut batch = if is_uninstall {
            engine.resolve_for_delete(objects, step.namespace()).await?
        } else {
            engine.resolve(objects, step.namespace()).await?
        };
        let handles = batch.handles();
        let is_anchored = step.namespace().is_some()
            || handles
                .iter()
                .any(|handle| handle.resource.namespaced && !placed.contains(&handle.id));

        // A set's identity includes its namespace, which `render` knows only from the step.
        let mut set = None;
        if let Some((name, namespace)) = step.apply_set().zip(namespace) {
            let set = set.insert(ApplySet::new(name, namespace, installation, is_anchored));
            engine.join_set(set, &mut batch).await?;
        } else if is_uninstall {
            engine.check_not_others(&batch, &installation).await?;
        }
        let unselected = Unselected::new(&unselected, namespace.unwrap_or_default());
        let manifests = Self {
            batch,
            handles,
            unselected,
            set,
        };
        if !unread.is_empty() && !is_uninstall && run.client().is_some() {
            manifests.check_nothing_is_dropped(run, &unread).await?;
        }
        Ok(manifests)
    }

    /// A file that was moved into a subfolder looks just like one that was removed.
    async fn check_nothing_is_dropped(&self, run: &Run<'_>, unread: &[String]) -> Result<()> {
        let dropped = match (&self.set, pruning_selector(run)) {
            (Some(set), _) => run.engine.dropped_members(set, &self.batch).await?,
            (None, Some(selector)) => {
                run.engine
                    .dropped_by_selector(&self.batch, selector, run.step.namespace().is_some())
                    .await?
            }
            (None, None) => Vec::new(),
        };
        if let Some((_, live)) = dropped
            .iter()
            .find(|(_, live)| !self.unselected.holds(live))
        {
            bail!(Problem::new(format!("{} would be pruned, while the manifests in `{}` are not read; nothing was changed", live.id().qualified(), unread.join("`, `"))).hint("set `recursive: true` to read subfolders, or `recursive: false` to leave them out"));
        }
        Ok(())
    }

    pub fn set_id(&self) -> Option<&str> {
        self.set.as_ref().map(ApplySet::id)
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        self.handles.clone()
    }

    pub fn objects(&self, run: &Run) -> Result<Vec<Value>> {
        let ordered = if run.action().is_uninstall() {
            self.batch.in_delete_order(&run.engine)?
        } else {
            self.batch.in_apply_order()?
        };
        Ok(ordered
            .into_iter()
            .map(|object| object.value.clone())
            .collect())
    }

    pub async fn execute(&mut self, run: &Run<'_>) -> Result<()> {
        let Run { engine, step, .. } = run;
        let batch = std::mem::take(&mut self.batch);
        match (
            &self.set,
            run.action().is_uninstall(),
            pruning_selector(run),
        ) {
            (Some(set), true, _) => engine.delete_set(set, batch, step.selector()).await,
            (Some(set), false, _) => engine.apply_set(set, batch, &self.unselected).await,
            (None, true, _) => engine.delete(&batch).await,
            (None, false, Some(selector)) => {
                engine
                    .apply_and_prune(
                        batch,
                        &self.unselected,
                        selector,
                        step.namespace().is_some(),
                    )
                    .await
            }
            (None, false, None) => engine.apply(&batch).await,
        }
    }
}

fn pruning_selector<'a>(run: &Run<'a>) -> Option<&'a str> {
    if run.step.prune == Some(true) && run.step.has_manifests() {
        run.step.selector()
    } else {
        None
    }
}
