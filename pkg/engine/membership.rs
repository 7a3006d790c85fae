//! The labels that tie an object to ApplySets, and the annotations that say whether it may be deleted.

use serde_json::{Value, json};

use crate::object::annotations::{self, HELM_POLICY, KEEP, PRUNABLE};
use crate::object::{CLIENT_SIDE_MANAGER, Fields, FieldsMut, KUBECTL_MANAGER, ManagedFields};

/// On a set's record.
pub const ID: &str = "applyset.kubernetes.io/id";
pub const PART_OF: &str = "applyset.kubernetes.io/part-of";
/// `PART_OF` has room for one set, so each further set of a Namespace or CRD has a label with this prefix.
const SHARED_WITH: &str = "shared.kubernetes.porter.sh/";
/// On a set's record.
pub const INSTALLATION: &str = "kubernetes.porter.sh/installation";

/// Whether several sets may have the object at once.
pub fn is_shareable(object: &Value) -> bool {
    object.is_crd() || object.is("", "Namespace")
}

pub fn sharing_label(set: &str) -> String {
    format!("{SHARED_WITH}{set}")
}

/// The ids of the sets that have the object.
pub fn sets_of(live: &Value) -> Vec<String> {
    let labels = live["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flat_map(|labels| labels.keys());
    let sharing = labels.filter_map(|key| key.strip_prefix(SHARED_WITH));
    let mut sets: Vec<String> = live
        .label(PART_OF)
        .into_iter()
        .chain(sharing)
        .map(Into::into)
        .collect();
    sets.sort();
    sets.dedup();
    sets
}

/// The merge patch that takes `live` out of a set, and out of no other.
pub fn release(live: &Value, set: &str) -> Value {
    let mut labels = json!({sharing_label(set): null});
    if live.label(PART_OF) == Some(set) {
        labels[PART_OF] = Value::Null;
    }
    json!({"metadata": {"labels": labels}})
}

/// False for a copy that some controller made of a member, labels and all.
pub fn was_labelled_by_apply(live: &Value) -> bool {
    let managers = ManagedFields::of(live).managers_of(&["metadata", "labels", PART_OF]);
    let is_applier = |manager: &&str| [CLIENT_SIDE_MANAGER, KUBECTL_MANAGER].contains(manager);
    managers.is_empty() || managers.iter().any(is_applier)
}

/// What an object's annotations say about deleting it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retention {
    #[default]
    Unsaid,
    Prunable,
    /// With the annotation that says so. It counts when pruning, and in a set.
    KeptInSet(&'static str),
    Kept,
}

impl Retention {
    pub fn of(object: &Value) -> Self {
        let says = |key: &str, word: &str| annotations::says(object, key, word);
        if says(KEEP, "true") {
            Self::Kept
        } else if says(PRUNABLE, "false") {
            Self::KeptInSet(PRUNABLE)
        } else if says(HELM_POLICY, "keep") {
            Self::KeptInSet(HELM_POLICY)
        } else if object.annotation(PRUNABLE) == Some("true") {
            Self::Prunable
        } else {
            Self::Unsaid
        }
    }
}

/// As in "the set `shop` in web of the installation `blue`".
pub fn describe_set(secret: &Value) -> String {
    let owner = secret
        .annotation(INSTALLATION)
        .map(|name| format!(" of the installation `{name}`"));
    format!(
        "the set `{}` in {}{}",
        secret.name(),
        secret.namespace(),
        owner.unwrap_or_default()
    )
}

/// `live` with the `keep` of its manifest, which may be newer.
pub fn with_keep_of(manifest: &Value, mut live: Value) -> Value {
    if let Some((key, value)) = keeping_annotation(manifest) {
        live.set_annotation(key, value);
    }
    live
}

/// The annotation that keeps the object, with its value.
pub fn keeping_annotation(object: &Value) -> Option<(&'static str, &str)> {
    let key = match Retention::of(object) {
        Retention::Kept => KEEP,
        Retention::KeptInSet(key) => key,
        Retention::Unsaid | Retention::Prunable => return None,
    };
    Some((key, object.annotation(key)?))
}
