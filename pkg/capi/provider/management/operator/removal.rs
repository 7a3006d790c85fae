//! Takes providers back from the operator, and removes it once it has none. Its finalizers need it running.

use anyhow::Result;
use serde_json::Value;

use super::declaration::INPUT_LABEL;
use super::operated::{self, Operated};
use crate::capi::provider::management::MANAGER;
use crate::capi::provider::management::installed_objects::{self, Found};
use crate::capi::provider::{Label, OPERATOR, Provider, Tool};
use crate::client::{ApiResource, Client, ObjectRef};
use crate::engine::{ClusterView, Deletion, Operation, Options};
use crate::event;
use crate::object::{Fields, ManagedFields, ObjectId};
use crate::settings::Timeout;

const TIMEOUT: Timeout = Timeout::minutes(10);

/// The provider objects that a step deletes.
pub struct Withdrawal(Vec<Operated>);

impl Withdrawal {
    /// Takes them out of `operated`, and gives their `entries` a namespace. Someone else's go only if the step has
    /// `operator`. Those that the mixin added go with the core provider, without which they would hold the operator.
    pub fn take(
        operated: &mut Vec<Operated>,
        entries: &mut Vec<Provider>,
        has_operator: bool,
    ) -> Self {
        let mut leaving = Vec::new();
        for entry in entries.iter_mut() {
            let is_meant = |one: &mut Operated| {
                one.label == entry.label
                    && (has_operator || one.is_declared_by_mixin())
                    && entry.namespace.iter().all(|it| *it == one.namespace)
            };
            let meant = Vec::from_iter(operated.extract_if(.., is_meant));
            if let Some(one) = meant.first() {
                entry.namespace = Some(one.namespace.clone());
            }
            leaving.extend(meant);
        }
        if leaving.iter().any(|one| one.label.is_core()) {
            for one in operated.extract_if(.., |one| one.is_added()) {
                entries.push(Provider {
                    namespace: Some(one.namespace.clone()),
                    ..Provider::new(one.label.clone(), None)
                });
                leaving.push(one);
            }
        }
        Self(leaving)
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> {
        self.0.iter().map(|one| one.object.id())
    }

    /// The core provider goes last. Each is awaited whatever the step says, since what follows removes its remains.
    pub fn operations<'a>(
        &self,
        view: ClusterView<'_>,
        options: Options,
    ) -> Result<Vec<Operation<'a>>> {
        let options = Options {
            wait_for_deletion: true,
            grace_period: None,
            timeout: options.timeout.or(Some(TIMEOUT)),
            ..options
        };
        let mut operations = Vec::new();
        for is_core in [false, true] {
            let wave = self.0.iter().filter(|one| one.label.is_core() == is_core);
            let found = wave.map(|one| (handle_of(one).resource, one.object.clone()));
            let deletion = Deletion::of_live(found, view.rules)?;
            operations.push(Operation::Delete(deletion, options));
        }
        Ok(operations)
    }

    /// The operator's providers by now, with any of these that the guard has kept.
    pub async fn remaining(view: ClusterView<'_>, client: &Client) -> Result<Vec<Label>> {
        let mut all = operated::read(client).await?;
        all.retain(|one| !view.planned.deletes(&one.object.id()));
        Ok(all.into_iter().map(|one| one.label).collect())
    }

    /// The releases and variables that the operator was given for these providers.
    pub async fn inputs(client: &Client, labels: &[Label]) -> Result<Vec<Found>> {
        inputs_of(client, &Vec::from_iter(labels)).await
    }
}

pub fn handle_of(provider: &Operated) -> ObjectRef {
    let resource = operated::resource(provider.label.kind());
    ObjectRef::new(resource, &provider.namespace, provider.object.name())
}

pub async fn inputs_of(client: &Client, labels: &[&Label]) -> Result<Vec<Found>> {
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    let labels = Vec::from_iter(labels.iter().map(ToString::to_string));
    let selector = format!("{INPUT_LABEL} in ({})", labels.join(","));
    let kinds = vec![ApiResource::config_maps(), ApiResource::secrets()];
    let mut found = installed_objects::labelled(client, kinds, &selector).await?;
    found.retain(|(_, live)| is_ours(live));
    Ok(found)
}

/// The operator's own objects, as far as the mixin applied them.
#[derive(Default)]
pub struct OperatorLeftovers {
    pub objects: Vec<Found>,
    pub crds: Vec<Value>,
    pub namespaces: Vec<String>,
}

impl OperatorLeftovers {
    /// There are none while it manages the `remaining` providers.
    pub async fn find(client: &Client, remaining: &[Label]) -> Result<Self> {
        let mut leftovers = Self::default();
        if !remaining.is_empty() {
            let names = Vec::from_iter(remaining.iter().map(ToString::to_string));
            event::note(format_args!(
                "keeping {OPERATOR}: it manages {}",
                names.join(", ")
            ));
            return Ok(leftovers);
        }
        let mut kinds = installed_objects::shipped_kinds(client).await?;
        kinds.push(ApiResource::crds());
        let selector = Tool::OPERATOR.selector();
        for (resource, live) in installed_objects::labelled(client, kinds, &selector).await? {
            match live.kind() {
                _ if !is_ours(&live) => {}
                "Namespace" => leftovers.namespaces.push(live.name().into()),
                _ if live.is_crd() => leftovers.crds.push(live),
                _ => leftovers.objects.push((resource, live)),
            }
        }
        Ok(leftovers)
    }
}

fn is_ours(live: &Value) -> bool {
    ManagedFields::of(live).has_manager(MANAGER)
}
