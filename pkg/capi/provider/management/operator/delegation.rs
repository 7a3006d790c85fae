//! Installs and upgrades providers by declaring them. What they replace goes last, so a run that was cut short is
//! taken up again.

use std::time::SystemTime;

use anyhow::Result;
use futures::FutureExt;
use serde_json::json;

use super::declaration::Declaration;
use super::{presence, removal};
use crate::capi::provider::management::MANAGER;
use crate::capi::provider::management::installed_objects::Found;
use crate::capi::provider::management::management_cluster::ManagementCluster;
use crate::capi::provider::management::member::Member;
use crate::capi::provider::management::prerequisite::{Prerequisite, controllers};
use crate::capi::provider::{Catalog, OPERATOR, Release, Tool};
use crate::client::{ApiResource, Client, ObjectRef, Write, read_all};
use crate::engine::{self, Batch, Deletion, Mode, Operation, Store};
use crate::event;
use crate::object::{Fields, Object};
use crate::settings::Timeout;
use crate::transform::Resolver;

/// Any change to a provider object has the operator apply its release again.
const NUDGE: &str = "kubernetes.porter.sh/reconcile";

pub struct Delegation {
    operator: Prerequisite,
    /// Namespaces, releases and variables.
    inputs: Batch,
    core: Wave,
    others: Wave,
    /// Whether the operator has a core provider already.
    has_core: bool,
    /// What earlier versions had and these do not, and earlier inputs.
    dropped: Deletion,
    /// Those of the providers that are handed over.
    records: Deletion,
    /// What the operator is to make.
    outcome: Vec<ObjectRef>,
}

/// Providers that are declared together.
struct Wave {
    providers: Batch,
    /// Their controllers, and their CRDs where those may be new.
    awaited: Vec<ObjectRef>,
    /// The providers that have lost a controller, which the operator would notice only after minutes.
    damaged: Vec<ObjectRef>,
}

#[derive(Default)]
struct WaveParts {
    providers: Vec<Object>,
    awaited: Vec<ObjectRef>,
    damaged: Vec<ObjectRef>,
}

impl Delegation {
    pub async fn prepare(
        resolver: Resolver<'_>,
        catalog: &Catalog,
        cluster: &ManagementCluster,
        operator: Prerequisite,
        members: impl Iterator<Item = (Member, &Release)>,
        mut dropped: Vec<Found>,
    ) -> Result<Self> {
        let view = resolver.view;
        let (mut core, mut others) = (WaveParts::default(), WaveParts::default());
        let (mut inputs, mut records, mut all) = (Vec::new(), Vec::new(), Vec::new());
        let mut labels = Vec::new();
        // A provider may run in the operator's Namespace, which stays the operator's.
        let mut taken = Vec::from_iter(operator.batch.objects().map(|object| object.id()));
        if let Some(client) = view.client {
            let (namespaces, selector) = (ApiResource::namespaces(), Tool::OPERATOR.selector());
            let listed = client.list(&namespaces, "", &selector).await?;
            taken.extend(listed.iter().map(Fields::id));
        }
        for (mut member, release) in members {
            let outcome = resolver.batch(std::mem::take(&mut member.objects)).await?;
            let (instance, live) = (
                &member.instance,
                cluster.operated_as(&release.provider.label),
            );
            let declaration = Declaration::new(&member, release, &outcome, live, catalog)?;
            let is_own_namespace =
                |it: &&Object| it.is("", "Namespace") && !taken.contains(&it.id());
            inputs.extend(outcome.objects().filter(is_own_namespace).cloned());
            inputs.extend(declaration.inputs);

            let wave = if instance.label.is_core() {
                &mut core
            } else {
                &mut others
            };
            let controllers = controllers(&outcome);
            if member.changes_version() {
                let crds = outcome.objects().zip(outcome.handles());
                for (crd, handle) in crds.filter(|(object, _)| object.is_crd()) {
                    if matches!(view.mode, Mode::Preview | Mode::Render) {
                        view.planned.add_crd(crd.value.clone());
                    }
                    wave.awaited.push(handle);
                }
            } else if let (Some(client), Some(live), Mode::Execute) = (view.client, live, view.mode)
                && read_all(client, &controllers).await?.contains(&None)
            {
                wave.damaged.push(removal::handle_of(live));
            }
            wave.awaited.extend(controllers);
            wave.providers.push(declaration.provider);

            let mut recorded = cluster.recorded.iter();
            if let Some(client) = view.client
                && recorded.any(|one| one.is_same_instance(instance))
            {
                event::note(format_args!("handing {instance} over to {OPERATOR}"));
                let handle = instance.handle();
                let record = handle.read(client).await?;
                records.extend(record.map(|record| (handle.resource, record)));
            }
            all.extend(outcome.handles());
            labels.push(&release.provider.label);
        }
        if let Some(client) = view.client {
            let mut earlier = removal::inputs_of(client, &labels).await?;
            earlier.retain(|(_, live)| inputs.iter().all(|input| input.id() != live.id()));
            dropped.extend(earlier);
        }
        // The transforms have had their say, in the patches.
        let batch = |objects| engine::resolve(view, objects, None, resolver.options);
        let wave = async |parts: WaveParts| {
            anyhow::Ok(Wave {
                providers: batch(parts.providers).await?,
                awaited: parts.awaited,
                damaged: parts.damaged,
            })
        };
        let mut operated = cluster.operated.iter();
        Ok(Self {
            operator,
            inputs: batch(inputs).await?,
            core: wave(core).await?,
            others: wave(others).await?,
            has_core: operated.any(|one| one.label.is_core() && !one.is_pending()),
            dropped: Deletion::of_live(dropped, view.rules)?,
            records: Deletion::of_live(records, view.rules)?,
            outcome: all,
        })
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        let batches = [
            &self.operator.batch,
            &self.inputs,
            &self.core.providers,
            &self.others.providers,
        ];
        let applied = batches.into_iter().flat_map(Batch::handles);
        applied.chain(self.outcome.iter().cloned()).collect()
    }

    pub fn operations(
        self,
        resolver: Resolver<'_>,
        waits: bool,
        timeout: Timeout,
    ) -> Vec<Operation<'_>> {
        let (view, options) = (resolver.view, resolver.options);
        // A record may go only once the operator has the provider.
        let limit = (waits || !self.records.handles().is_empty()).then_some(timeout);
        let mut operations = self.operator.operations(options, limit);
        operations.push(Operation::apply(self.inputs, options));
        if let Some(client) = view.client {
            let answering = presence::probe().wait_until_answered(client, timeout);
            operations.push(Operation::WaitUntil(answering.boxed_local()));
        }
        let split = |wave: Wave| {
            let waits = [wave.providers.handles(), wave.awaited];
            let waits = waits.map(|handles| limit.map(|limit| Operation::Wait(handles, limit)));
            let declare = vec![
                Operation::apply(wave.providers, options),
                Operation::store(nudge(wave.damaged)),
            ];
            (declare, waits.into_iter().flatten().collect())
        };
        let ((core, await_core), (others, await_others)) = (split(self.core), split(self.others));
        let order = if self.has_core {
            // The operator upgrades one provider at a time, and holds each against the core provider.
            [core, await_core, others, await_others]
        } else {
            // The others wait for it, and until it is declared a rerun still adds them.
            [others, core, await_core, await_others]
        };
        operations.extend(order.into_iter().flatten());
        if let Some(client) = view.client {
            operations.push(Operation::WaitUntil(rediscover(client).boxed_local()));
        }
        operations.push(Operation::Prune(self.dropped, options));
        operations.push(Operation::Prune(self.records, options));
        operations
    }
}

async fn nudge(providers: Vec<ObjectRef>) -> Result<Vec<Store>> {
    let now = humantime::format_rfc3339(SystemTime::now()).to_string();
    let patch = json!({"metadata": {"annotations": {NUDGE: now}}});
    let store = |provider: ObjectRef| Store {
        requests: vec![Write::merge_patch(provider.path(), patch.clone()).manager(MANAGER)],
        failure: format!("cannot have {OPERATOR} repair {}", provider.id.qualified()),
        may_be_gone: false,
    };
    Ok(providers.into_iter().map(store).collect())
}

/// The operator has added kinds.
async fn rediscover(client: &Client) -> Result<()> {
    client.forget_discovery();
    Ok(())
}
