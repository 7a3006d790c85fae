//! Reading a step's `manifests` and `kustomize`, with `selector` and `record`.

use anyhow::{Result, ensure};

use super::placeholders;
use super::providers::Origins;
use crate::error::Problem;
use crate::event;
use crate::manifest::{self, Sources};
use crate::object::{Fields, FieldsMut, Object, Selector};
use crate::porter::{ActionName, Step};
use crate::settings::given;

pub struct Loaded {
    pub objects: Vec<Object>,
    /// What `selector` leaves out.
    pub unselected: Vec<Object>,
    /// Subfolders with manifests that the step neither reads nor says to pass over.
    pub unread: Vec<String>,
}

/// Reads the objects, with no cluster.
pub async fn load(step: &Step, action: &ActionName, origins: &Origins) -> Result<Loaded> {
    let local_copy = |url: &str| origins.local_copy(url);
    let sources = Sources {
        manifests: &step.manifests,
        kustomize: &step.kustomize,
        recursive: step.recursive,
        variables: step.variables.as_ref(),
        local_copy: &local_copy,
    };
    let manifest::Loaded {
        mut objects,
        empty,
        unread,
        usage,
    } = manifest::load(&sources).await?;
    // An input that came out empty by mistake must not be taken as a wish to prune.
    let may_be_empty = action.is_uninstall() || !step.has_manifests();
    ensure!(
        empty.is_empty() || may_be_empty,
        Problem::new(format!("no objects in `{}`", empty.join("`, `")))
            .hint("remove the entry, or give it an object")
    );
    let mut unselected = Vec::new();
    if let Some(text) = step.selector() {
        let selector = Selector::parse(text)?;
        (objects, unselected) = objects
            .into_iter()
            .partition(|object| selector.matches(object));
        ensure!(
            !objects.is_empty() || may_be_empty,
            Problem::new(format!("no objects match the selector `{text}`"))
                .hint("it is matched against the labels in the manifests")
        );
    }
    if !step.has_templates() {
        usage.check_spelling(step.variables.iter().flat_map(|variables| variables.keys()))?;
    }
    if !action.is_uninstall() {
        placeholders::check(step, &objects, &usage)?;
    }
    if step.has_templates() && !action.is_uninstall() {
        // Whether a variable is used shows only once the templates are rendered too.
        origins.catalog().await?.variables.usage().add(usage);
    }
    for object in objects
        .iter()
        .filter(|object| object.group().is_empty() && !action.is_uninstall())
    {
        let entries = ["data", "stringData"]
            .into_iter()
            .filter_map(|field| object[field].as_object())
            .flatten();
        for (key, _) in entries.filter(|(_, value)| value.is_null()) {
            event::warn(format_args!(
                "{}: the key `{key}` has no value, so it is left out; write `\"\"` for an empty one",
                object.origin
            ));
        }
    }
    if step.record == Some(true) {
        for object in &mut objects {
            object.value.set_annotation(
                "kubernetes.io/change-cause",
                &change_cause(step, action, &object.origin.source),
            );
        }
    }
    Ok(Loaded {
        objects,
        unselected,
        unread,
    })
}

/// What the Go mixin's `kubectl apply --record` notes for an object of this file. A change to it would count as a
/// change to every object.
fn change_cause(step: &Step, action: &ActionName, file: &str) -> String {
    let folder = step
        .manifests
        .iter()
        .find(|entry| std::path::Path::new(file).parent() == Some(entry.as_ref()));
    let set = |is_set: bool, value: &'static str| is_set.then_some(value);
    let grace_period = step
        .grace_period
        .or((step.force == Some(true)).then_some(0))
        .map(|seconds| seconds.to_string());
    let timeout = step
        .timeout
        .filter(|_| !action.is_install())
        .map(|timeout| format!("{}s", timeout.as_seconds()));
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
    let flags = flags
        .iter()
        .filter_map(|(name, value)| Some(format!(" --{name}={}", (*value)?)));
    flags.fold("kubectl apply".to_owned(), |command, flag| command + &flag)
}
