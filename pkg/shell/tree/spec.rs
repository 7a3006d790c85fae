//! The `spec` of a cluster that exists, and what has changed in it since a draft began.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::drafts::{Baseline, Draft};
use super::path::ClusterFolder;
use crate::capi::lifecycle::LiveEntry;
use crate::object::Fields;
use crate::object::references::class_of;
use crate::object::secrets::MASK;
use crate::yaml;

const UID: &str = "uid";
const DIGEST: &str = "sha256:";
const UNKNOWN_TEMPLATE: &str = "\
# What this cluster was made from is not recorded. To change it, name that as `flavor` or `template`.
# The provider's default template is `flavor: \"\"`.
";

pub struct LiveSpec {
    pub text: String,
    pub baseline: Baseline,
    pub knows_template: bool,
}

impl LiveSpec {
    pub fn new(folder: &ClusterFolder, cluster: &Value, entry: &LiveEntry) -> Self {
        let (record, knows_template) = (&entry.record, entry.record.knows_template());
        let mut text = identity(folder, record.provider.clone());
        let mut baseline = Baseline::from([(UID.into(), cluster.uid().into())]);
        if !knows_template {
            text += UNKNOWN_TEMPLATE;
            text.extend(
                class_of(cluster).map(|class| format!("# Its ClusterClass is {}.\n", class.name)),
            );
        }
        let template = [("flavor", &record.flavor), ("template", &record.template)];
        for (name, value) in template {
            if let Some(value) = value {
                baseline.insert(name.into(), value.clone());
                if !value.is_empty() {
                    text += &field(name, value.as_str());
                }
            }
        }
        for (name, value) in [
            ("kubernetesVersion", json!(entry.version)),
            ("controlPlaneMachineCount", json!(entry.control_plane_count)),
            ("workerMachineCount", json!(entry.worker_count)),
        ] {
            if value.is_null() {
                text += &format!("# There is no one {name}. Left out, each part keeps its own.\n");
            } else {
                baseline.insert(name.into(), text_of(&value));
                text += &field(name, value);
            }
        }
        let mut variables = Map::new();
        for (name, value) in &entry.variables {
            let (shown, remembered) = if record.masked.contains(name) {
                (MASK, digest(value))
            } else {
                (value.as_str(), value.clone())
            };
            variables.insert(name.clone(), shown.into());
            baseline.insert(format!("variables.{name}"), remembered);
        }
        if !variables.is_empty() {
            text += &field("variables", variables);
        }
        Self {
            text,
            baseline,
            knows_template,
        }
    }
}

/// The lines that every `spec` starts with.
pub fn identity(folder: &ClusterFolder, provider: Option<String>) -> String {
    let provider = provider.or_else(|| folder.provider_label());
    field("name", folder.id.name.as_str())
        + &field("namespace", folder.id.namespace.as_str())
        + &provider
            .map(|label| field("provider", label))
            .unwrap_or_default()
}

pub fn field(name: &str, value: impl Into<Value>) -> String {
    yaml::to_yaml(&json!({name: value.into()}))
}

pub fn text_of(scalar: &Value) -> String {
    scalar
        .as_str()
        .map_or_else(|| scalar.to_string(), Into::into)
}

fn digest(secret: &str) -> String {
    format!("{DIGEST}{}", hex::encode(Sha256::digest(secret)))
}

/// What others have done to the cluster since `draft` began, a line each. `entry` is what the draft says.
pub fn changes_meanwhile(draft: &Draft, entry: &Value, now: &Baseline) -> Vec<String> {
    let before = &draft.baseline;
    match (before.get(UID), now.get(UID)) {
        (Some(_), None) => return vec!["it was deleted".into()],
        (Some(before), Some(now)) if before != now => {
            return vec!["it was deleted and made anew".into()];
        }
        (None, Some(_)) if !draft.was_sent => return vec!["it was created".into()],
        _ => {}
    }
    // What a `save` that was cut short may have done itself.
    let is_own = |path: &str| {
        let wanted = match path.split_once('.') {
            Some((map, name)) => entry[map].get(name),
            None => entry.get(path),
        };
        let is_as_wanted = |wanted: String| {
            now.get(path)
                .is_some_and(|now| *now == wanted || *now == digest(&wanted))
        };
        draft.was_sent && wanted.map(text_of).is_none_or(is_as_wanted)
    };
    let shown = |value: Option<&String>| match value {
        Some(value) if value.starts_with(DIGEST) => MASK.into(),
        Some(value) => format!("`{value}`"),
        None => "nothing".into(),
    };
    let mut changes = Vec::new();
    for path in BTreeSet::from_iter(before.keys().chain(now.keys())) {
        let (before, now) = (before.get(path), now.get(path));
        if before != now && !is_own(path) {
            changes.push(format!(
                "`{path}` went from {} to {}",
                shown(before),
                shown(now)
            ));
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(before: &[(&str, &str)], now: &[(&str, &str)], was_sent: bool) -> Vec<String> {
        let baseline = |fields: &[(&str, &str)]| {
            Baseline::from_iter(
                fields
                    .iter()
                    .map(|(path, value)| (path.to_string(), value.to_string())),
            )
        };
        let draft = Draft {
            provider: String::new(),
            text: String::new(),
            baseline: baseline(before),
            was_sent,
        };
        let entry = json!({"workerMachineCount": 3, "variables": {"TOKEN": "new"}});
        changes_meanwhile(&draft, &entry, &baseline(now))
    }

    #[test]
    fn a_save_that_was_cut_short_is_no_conflict_with_itself() {
        let token = digest("new");
        let now = [
            (UID, "a"),
            ("workerMachineCount", "3"),
            ("variables.TOKEN", &token),
            ("flavor", ""),
        ];
        assert_eq!(changes(&[], &now, true), [""; 0]);
        assert_eq!(changes(&[], &now, false), ["it was created"]);
    }

    #[test]
    fn another_value_is_a_conflict_also_after_that_and_a_secret_is_not_shown() {
        let (old, other) = (digest("old"), digest("other"));
        let before = [(UID, "a"), ("variables.TOKEN", &old)];
        let now = [(UID, "a"), ("variables.TOKEN", &other)];
        assert_eq!(
            changes(&before, &now, true),
            ["`variables.TOKEN` went from *** to ***"]
        );
        assert_eq!(changes(&before, &[], true), ["it was deleted"]);
    }
}
