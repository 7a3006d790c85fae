//! clusterctl's record of the providers on a cluster.

use std::fmt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CLUSTERCTL_LABEL, CORE_LABEL, Contract, Label, PROVIDER_LABEL, Version};
use crate::capi::stored::{RecordSlot, StoredRecord, VersionMark};
use crate::client::ObjectRef;
use crate::client::{ApiResource, Client};
use crate::engine::ClusterView;
use crate::event;
use crate::object::{Fields, Object, Origin};

const GROUP: &str = "clusterctl.cluster.x-k8s.io";
const VERSION: &str = "v1alpha3";
const NOTE: StoredRecord<Note> = StoredRecord::new(
    RecordSlot::Annotation("kubernetes.porter.sh/provider"),
    VersionMark::FirstField("formatVersion"),
    1,
);
const SOURCE: &str = "the inventory";

/// One instance of a provider. Its type is `label.kind()`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Installed {
    pub label: Label,
    pub namespace: String,
    pub version: Version,
    pub watch_namespace: Option<String>,
    /// Unknown where clusterctl installed this version.
    pub contract: Option<Contract>,
    /// A checksum of the names of its objects. Unknown where clusterctl installed this version.
    pub(super) outline: Option<String>,
    /// Whether the names of its cluster roles start with its namespace, as those of a further instance do.
    pub(super) has_prefixed_roles: bool,
    /// For a core provider: whether its step failed before the providers that it adds were in.
    pub(super) lacks_companions: bool,
    /// Whether it came with the core provider and no step has named it, so that it follows that one's version.
    pub(super) is_added: bool,
    /// Whether cluster-api-operator manages it.
    pub is_operated: bool,
}

/// What clusterctl's record has no field for.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Note {
    /// clusterctl keeps annotations when it upgrades, so a note may be about an earlier version.
    version: String,
    contract: Option<String>,
    outline: Option<String>,
    prefixed_roles: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lacks_companions: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    added: bool,
}

pub fn resource() -> ApiResource {
    ApiResource::new(&format!("{GROUP}/{VERSION}"), "Provider", "providers", true)
}

/// In install order. A cluster with no inventory has none.
pub async fn read(client: &Client) -> Result<Vec<Installed>> {
    let records = client
        .list(&resource(), "", "")
        .await
        .context("cannot read the inventory of providers")?;
    Ok(Installed::all_of(&records))
}

/// The inventory as the earlier steps of a dry run would leave it. With no cluster, it has only what they add.
pub async fn known(view: ClusterView<'_>) -> Result<Vec<Installed>> {
    let mut all = Installed::all_of(
        view.planned
            .remembered()
            .iter()
            .filter(|object| object.is(GROUP, "Provider")),
    );
    if let Some(client) = view.client {
        let mut live = read(client).await?;
        live.retain(|one| !all.iter().any(|planned| planned.is_same_instance(one)));
        all.extend(live);
        all.sort();
    }
    Ok(all)
}

impl Installed {
    /// In install order. A record that makes no sense is passed over with a warning.
    pub fn all_of<'a>(records: impl IntoIterator<Item = &'a Value>) -> Vec<Self> {
        let read = |record: &Value| {
            let skip = |error: &_| {
                event::warn(format_args!(
                    "passing over {}: {error:#}",
                    record.id().qualified()
                ))
            };
            Self::of(record).inspect_err(skip).ok()
        };
        let mut all: Vec<Self> = records.into_iter().filter_map(read).collect();
        all.sort();
        all
    }

    fn of(record: &Value) -> Result<Self> {
        let note = NOTE.read(record).unwrap_or_default();
        let is_current = note.version == record.text("/version");
        Ok(Self {
            label: Label::new(record.text("/type").parse()?, record.text("/providerName"))?,
            namespace: record.namespace().into(),
            version: record.text("/version").parse()?,
            watch_namespace: Some(record.text("/watchedNamespace"))
                .filter(|name| !name.is_empty())
                .map(Into::into),
            contract: match note.contract {
                Some(name) if is_current => Contract::named(&name),
                _ => None,
            },
            outline: if is_current { note.outline } else { None },
            has_prefixed_roles: note.prefixed_roles,
            lacks_companions: note.lacks_companions && is_current,
            is_added: note.added,
            is_operated: false,
        })
    }

    pub fn is_same_instance(&self, other: &Self) -> bool {
        self.label == other.label && self.namespace == other.namespace
    }

    pub(super) fn handle(&self) -> ObjectRef {
        ObjectRef::new(resource(), &self.namespace, &self.label.to_string())
    }

    pub(super) fn record(&self) -> Result<Object> {
        let note = Note {
            version: self.version.to_string(),
            contract: self.contract.map(|contract| contract.to_string()),
            outline: self.outline.clone(),
            prefixed_roles: self.has_prefixed_roles,
            lacks_companions: self.lacks_companions,
            added: self.is_added,
        };
        let label = self.label.to_string();
        let mut record = json!({
            "apiVersion": resource().api_version,
            "kind": "Provider",
            "metadata": {
                "name": label,
                "namespace": self.namespace,
                "labels": {CLUSTERCTL_LABEL: "", CORE_LABEL: "inventory", PROVIDER_LABEL: label},
            },
            "providerName": self.label.name(),
            "type": self.label.kind().as_str(),
            "version": self.version.to_string(),
        });
        NOTE.write(&note, &mut record)?;
        if let Some(watched) = &self.watch_namespace {
            record["watchedNamespace"] = watched.as_str().into();
        }
        Ok(Object::new(record, Origin::generated(SOURCE)))
    }
}

/// `infrastructure-aws v2.11.1 in capa-system`.
impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.label, self.version, self.namespace)
    }
}

/// The CRD, for a cluster that has none.
pub(super) fn definition() -> Object {
    let column =
        |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let text = json!({"type": "string"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("providers.{GROUP}"), "labels": {CORE_LABEL: "inventory"}},
        "spec": {
            "group": GROUP,
            "names": {
                "kind": "Provider", "listKind": "ProviderList", "plural": "providers", "singular": "provider",
                "categories": ["cluster-api"],
            },
            "scope": "Namespaced",
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": [
                    column("Age", "date", ".metadata.creationTimestamp"),
                    column("Type", "string", ".type"),
                    column("Provider", "string", ".providerName"),
                    column("Version", "string", ".version"),
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "properties": {"providerName": text, "type": text, "version": text, "watchedNamespace": text},
                }},
            }],
        },
    });
    Object::new(crd, Origin::generated(SOURCE))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED_NOTE: &str = r#"{"formatVersion":1,"version":"v2.9.1","contract":"v1beta1","outline":"0a1b","prefixedRoles":true}"#;

    fn record_with(note: &str) -> Value {
        json!({
            "metadata": {"namespace": "capa-system", "annotations": {"kubernetes.porter.sh/provider": note}},
            "providerName": "aws", "type": "InfrastructureProvider", "version": "v2.9.1",
        })
    }

    #[test]
    fn the_note_of_v1_1_0_is_read_and_written_to_the_byte() {
        let released = record_with(RELEASED_NOTE);
        let written = Installed::of(&released).unwrap().record().unwrap();
        assert_eq!(
            written["metadata"]["annotations"],
            released["metadata"]["annotations"]
        );
    }

    #[test]
    fn a_note_of_another_format_is_passed_over() {
        let newer = record_with(&RELEASED_NOTE.replace(":1,", ":2,"));
        let installed = Installed::of(&newer).unwrap();
        assert_eq!(
            (installed.outline, installed.has_prefixed_roles),
            (None, false)
        );
    }
}
