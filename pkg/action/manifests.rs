//! A step's `manifests` and `kustomize`, with what covers only them: `selector`, `record`, `prune` and `applySet`.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Run;
use super::providers::Origins;
use crate::console;
use crate::engine::{ApplySet, Batch, Handle};
use crate::manifest::{Fields, FieldsMut, Object, Selector};
use crate::porter::{ActionName, Step};
use crate::settings::given;
use crate::source::{self, Sources};

/// Reads the objects, with no cluster.
pub async fn load(step: &Step, action: &ActionName, origins: &Origins) -> Result<Vec<Object>> {
    let local_copy = |url: &str| origins.local_copy(url);
    let sources = Sources {
        manifests: &step.manifests,
        kustomize: &step.kustomize,
        variables: step.variables.as_ref(),
        local_copy: &local_copy,
    };
    let source::Loaded { mut objects, empty } = source::load(&sources).await?;
    // An input that came out empty by mistake must not be taken as a wish to prune.
    let may_be_empty = action.is_uninstall() || !step.has_manifests();
    ensure!(
        empty.is_empty() || may_be_empty,
        "no objects in `{}`\nhint: remove the entry, or give it an object",
        empty.join("`, `")
    );
    if let Some(text) = step.selector() {
        let selector = Selector::parse(text)?;
        objects.retain(|object| selector.matches(object));
        ensure!(
            !objects.is_empty() || may_be_empty,
            "no objects match the selector `{text}`\nhint: it is matched against the labels in the manifests"
        );
    }
    for object in objects.iter().filter(|object| object.group().is_empty() && !action.is_uninstall()) {
        let entries = ["data", "stringData"].into_iter().filter_map(|field| object[field].as_object()).flatten();
        for (key, _) in entries.filter(|(_, value)| value.is_null()) {
            console::warn(format_args!(
                "{}: the key `{key}` has no value, so it is left out; write `\"\"` for an empty one",
                object.origin
            ));
        }
    }
    if step.record == Some(true) {
        for object in &mut objects {
            object
                .value
                .set_annotation("kubernetes.io/change-cause", &change_cause(step, action, &object.origin.source));
        }
    }
    Ok(objects)
}

/// What the Go mixin's `kubectl apply --record` notes for an object of this file. A change to it would count as a
/// change to every object.
fn change_cause(step: &Step, action: &ActionName, file: &str) -> String {
    let folder = step.manifests.iter().find(|entry| std::path::Path::new(file).parent() == Some(entry.as_ref()));
    let set = |is_set: bool, value: &'static str| is_set.then_some(value);
    let grace_period = step.grace_period.or((step.force == Some(true)).then_some(0)).map(|seconds| seconds.to_string());
    let timeout = step.timeout.filter(|_| !action.is_install()).map(|timeout| format!("{}s", timeout.as_seconds()));
    let flags = [
        ("filename", Some(folder.map_or(file, String::as_str))),
        ("namespace", step.namespace()),
        ("record", Some("true")),
        ("selector", step.selector()),
        ("context", given(&step.context)),
        ("kubeconfig", given(&step.kube_config)),
        ("validate", set(step.validate == Some(false), "false")),
        ("wait", set(step.wait != Some(false), "true")),
        ("force", set(step.force == Some(true), "true")),
        ("grace-period", grace_period.as_deref()),
        ("force", set(step.grace_period == Some(0), "true")),
        ("prune", set(step.prune == Some(true), "true")),
        ("overwrite", set(step.overwrite == Some(false), "false")),
        ("timeout", timeout.as_deref()),
    ];
    let flags = flags.iter().filter_map(|(name, value)| Some(format!(" --{name}={}", (*value)?)));
    flags.fold("kubectl apply".to_owned(), |command, flag| command + &flag)
}

pub struct Manifests {
    batch: Batch,
    handles: Vec<Handle>,
    set: Option<ApplySet>,
}

impl Manifests {
    pub async fn prepare(run: &Run<'_>, objects: Vec<Object>) -> Result<Self> {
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
