//! The providers that cluster-api-operator manages. It keeps no inventory.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::{Contract, Label, OPERATOR, ProviderType, Version};
use crate::capi::stored::{RecordSlot, StoredRecord, VersionMark};
use crate::capi::variables::{Values, learn_secrets_among};
use crate::client::{ApiError, ApiResource, Client};
use crate::engine::ClusterView;
use crate::object::{Fields, secret};

pub const GROUP: &str = "operator.cluster.x-k8s.io";
pub const NOTE: StoredRecord<DeclarationNote> = StoredRecord::new(
    RecordSlot::Annotation("kubernetes.porter.sh/provider"),
    VersionMark::FirstField("formatVersion"),
    1,
);

/// What the operator's object has no field for. Only one that the mixin declared has it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeclarationNote {
    pub added: bool,
    /// The operator never calls such a provider ready.
    pub lacks_deployment: bool,
}

#[derive(Clone)]
pub struct Operated {
    pub label: Label,
    pub namespace: String,
    /// The installed one, else the one asked for. Absent until the operator has chosen one.
    pub version: Option<Version>,
    pub object: Value,
}

pub fn resource(kind: ProviderType) -> ApiResource {
    ApiResource::guessed(&format!("{GROUP}/v1alpha2"), kind.as_str(), true)
}

pub fn is_provider(object: &Value) -> bool {
    object.group() == GROUP && object.kind().parse::<ProviderType>().is_ok()
}

pub async fn read(client: &Client) -> Result<Vec<Operated>> {
    read_of(client, &ProviderType::ALL).await
}

async fn read_of(client: &Client, kinds: &[ProviderType]) -> Result<Vec<Operated>> {
    let of_type = async |kind: ProviderType| {
        let Some(resource) = client.preferred_resource(GROUP, kind.as_str()).await? else {
            return Ok(Vec::new());
        };
        anyhow::Ok(client.list(&resource, "", "").await?)
    };
    let all = try_join_all(kinds.iter().copied().map(of_type)).await;
    let all = all.with_context(|| format!("cannot tell which providers {OPERATOR} manages"))?;
    Ok(all.into_iter().flatten().filter_map(Operated::of).collect())
}

/// Those of `kinds`, as the earlier steps of a dry run would leave them.
pub async fn known(view: ClusterView<'_>, kinds: &[ProviderType]) -> Result<Vec<Operated>> {
    let planned = view.planned.remembered().into_iter().filter(is_provider);
    let mut all = Vec::from_iter(planned.filter_map(Operated::of));
    all.retain(|one| kinds.contains(&one.label.kind()));
    if let Some(client) = view.client {
        let mut live = read_of(client, kinds).await?;
        live.retain(|one| all.iter().all(|planned| planned.label != one.label));
        all.extend(live);
    }
    Ok(all)
}

/// A cluster's providers in install order, whoever manages them.
pub async fn all_installed(client: &Client) -> Result<Vec<Installed>> {
    let (recorded, operated) = futures::try_join!(inventory::read(client), read(client))?;
    Ok(merged(recorded, &operated))
}

/// The same for a move, whose account need not see the operator's kinds.
pub async fn all_visible(client: &Client) -> Result<Vec<Installed>> {
    let (recorded, operated) = futures::join!(inventory::read(client), read(client));
    let operated = match operated {
        Err(error) if error.downcast_ref().is_some_and(ApiError::is_forbidden) => {
            client.warn_once(&format!(
                "this account may not list the providers of {OPERATOR}, so they are not compared"
            ));
            Vec::new()
        }
        operated => operated?,
    };
    Ok(merged(recorded?, &operated))
}

/// All that are installed, as the earlier steps of a dry run would leave them.
pub async fn all_known(view: ClusterView<'_>) -> Result<Vec<Installed>> {
    let (recorded, operated) =
        futures::try_join!(inventory::known(view), known(view, &ProviderType::ALL))?;
    Ok(merged(recorded, &operated))
}

/// The operator wins over a record, which it neither updates nor removes.
pub fn merged<'a>(
    mut recorded: Vec<Installed>,
    operated: impl IntoIterator<Item = &'a Operated>,
) -> Vec<Installed> {
    for instance in operated.into_iter().filter_map(Operated::instance) {
        recorded.retain(|record| !record.is_same_instance(&instance));
        recorded.push(instance);
    }
    recorded.sort();
    recorded
}

impl Operated {
    fn of(object: Value) -> Option<Self> {
        let label = match object.kind().parse().ok()? {
            ProviderType::Core => Label::core(),
            kind => Label::new(kind, object.name()).ok()?,
        };
        let version = ["/status/installedVersion", "/spec/version"]
            .iter()
            .find_map(|at| object.text(at).parse().ok());
        Some(Self {
            label,
            namespace: object.namespace().into(),
            version,
            object,
        })
    }

    /// Whether the operator has yet to install any version. One that is only planned counts as installed.
    pub fn is_pending(&self) -> bool {
        let object = &self.object;
        !object.uid().is_empty() && object.text("/status/installedVersion").is_empty()
    }

    pub fn is_declared_by_mixin(&self) -> bool {
        NOTE.read(&self.object).is_ok()
    }

    pub fn is_added(&self) -> bool {
        NOTE.read(&self.object).is_ok_and(|note| note.added)
    }

    pub fn watch_namespace(&self) -> Option<String> {
        let watched = self.object.text("/spec/manager/cacheNamespace");
        (!watched.is_empty()).then(|| watched.into())
    }

    fn instance(&self) -> Option<Installed> {
        Some(Installed {
            label: self.label.clone(),
            namespace: self.namespace.clone(),
            version: self.version.clone()?,
            watch_namespace: self.watch_namespace(),
            contract: Contract::named(self.object.text("/status/contract")),
            outline: None,
            has_prefixed_roles: false,
            lacks_companions: false,
            is_added: self.is_added(),
            is_operated: true,
        })
    }

    /// Those in its `configSecret`, if that exists.
    pub(in crate::capi::provider) async fn variables(
        &self,
        client: &Client,
    ) -> Result<Option<Values>> {
        let reference = &self.object["spec"]["configSecret"];
        let name = reference.text("/name");
        if name.is_empty() {
            return Ok(None);
        }
        let namespace = reference["namespace"].as_str().unwrap_or(&self.namespace);
        let found = client.get(&ApiResource::secrets(), namespace, name).await;
        let found = found.with_context(|| format!("cannot read secret/{name} in {namespace}"))?;
        let Some(found) = found else {
            return Ok(None);
        };
        let mut values = Values::new();
        for (key, _) in found["data"].as_object().into_iter().flatten() {
            // `github-token` is no variable, and would have the operator call GitHub.
            if !key.contains('-')
                && let Some(Ok(value)) = secret::value(&found, key).map(String::from_utf8)
            {
                values.insert(key.clone(), value);
            }
        }
        learn_secrets_among(&values);
        Ok(Some(values))
    }
}
