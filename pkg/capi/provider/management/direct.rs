//! Applies providers' objects. The inventory is written last, so a run that was cut short is taken up again.

use std::collections::BTreeSet;

use anyhow::Result;

use super::cert_manager;
use super::installed_objects::Found;
use super::member::Member;
use super::prerequisite::controllers;
use crate::capi::provider::InstallSettings;
use crate::capi::provider::inventory::{self, Installed};
use crate::client::ObjectRef;
use crate::engine::{Batch, DEPENDS_ON, Deletion, Operation};
use crate::object::{Fields, Object, ObjectId};
use crate::settings::Timeout;
use crate::transform::Resolver;

pub struct DirectInstall {
    /// What can go ahead of the providers' CRDs, after which the API server is busy for seconds.
    groundwork: Batch,
    components: Batch,
    /// What earlier versions had and these do not.
    dropped: Deletion,
    /// Where the step adds providers, the core provider's come second: until it is recorded, a rerun still adds them.
    records: [Batch; 2],
    arrivals: Vec<Arrival>,
}

/// What it takes to record one provider when the step as a whole fails.
struct Arrival {
    instance: Installed,
    objects: Vec<ObjectId>,
    /// Whether it is to come with a first core provider. One that only follows an upgrade is not.
    is_implied: bool,
}

impl DirectInstall {
    pub async fn prepare(
        resolver: Resolver<'_>,
        settings: &InstallSettings,
        has_inventory: bool,
        members: Vec<Member>,
        dropped: Vec<Found>,
    ) -> Result<Self> {
        let arrivals: Vec<Arrival> = members
            .iter()
            .map(|member| Arrival::of(member, settings))
            .collect();
        let adds_providers = arrivals.iter().any(|arrival| arrival.is_implied);
        let [groundwork, components, first, second] =
            sort_objects(members, has_inventory, adds_providers)?;
        Ok(Self {
            groundwork: resolver.batch(groundwork).await?,
            components: resolver.batch(components).await?,
            dropped: Deletion::of_live(dropped, resolver.view.rules)?,
            records: [resolver.batch(first).await?, resolver.batch(second).await?],
            arrivals,
        })
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        [&self.groundwork, &self.components]
            .into_iter()
            .chain(&self.records)
            .flat_map(Batch::handles)
            .collect()
    }

    pub fn operations(
        self,
        mut resolver: Resolver<'_>,
        waits: bool,
        timeout: Timeout,
    ) -> Vec<Operation<'_>> {
        // The server takes longer to establish CRDs than to accept them, so that belongs with the readiness waits.
        resolver.options.wait_for_crds = waits;
        let options = resolver.options;
        let wait = waits.then(|| Operation::Wait(controllers(&self.components), timeout));
        let mut operations = vec![
            Operation::apply(self.groundwork, options),
            Operation::Try {
                operations: vec![
                    Operation::apply(self.components, options),
                    Operation::Prune(self.dropped, options),
                ],
                on_failure: vec![Operation::later(record_arrivals(resolver, self.arrivals))],
            },
        ];
        operations.extend(
            self.records
                .map(|records| Operation::apply(records, options)),
        );
        operations.extend(wait);
        operations
    }
}

impl Arrival {
    fn of(member: &Member, settings: &InstallSettings) -> Self {
        let follows_core = member.before.is_some() && member.instance.is_added;
        Self {
            instance: member.instance.clone(),
            objects: member.objects.iter().map(|object| object.id()).collect(),
            is_implied: !follows_core && !settings.names(&member.instance.label),
        }
    }
}

/// The objects of each batch, in the order of [`DirectInstall`]'s fields.
fn sort_objects(
    members: Vec<Member>,
    has_inventory: bool,
    adds_providers: bool,
) -> Result<[Vec<Object>; 4]> {
    let [mut groundwork, mut components, mut first, mut second]: [Vec<Object>; 4] =
        Default::default();
    if !has_inventory && !members.is_empty() {
        groundwork.push(inventory::definition());
    }
    // Declared dependencies hold within one batch only.
    let may_split = members
        .iter()
        .flat_map(|one| &one.objects)
        .all(|object| object.annotation(DEPENDS_ON).is_none());
    for Member {
        instance, objects, ..
    } in members
    {
        let records = if adds_providers && instance.label.is_core() {
            &mut second
        } else {
            &mut first
        };
        records.push(instance.record()?);
        for object in objects {
            let batch = if may_split && is_groundwork(&object) {
                &mut groundwork
            } else {
                &mut components
            };
            batch.push(object);
        }
    }
    Ok([groundwork, components, first, second])
}

/// Records each provider of which every object went in, so that its version counts for the next run.
async fn record_arrivals(
    resolver: Resolver<'_>,
    arrivals: Vec<Arrival>,
) -> Result<Vec<Operation<'_>>> {
    let applied: BTreeSet<ObjectId> = resolver
        .view
        .journal
        .changes()
        .iter()
        .map(|change| change.id.clone())
        .collect();
    // Only the server knows the scope of some kinds.
    let is_in = |id: &ObjectId| {
        applied.contains(id)
            || applied.contains(&ObjectId {
                namespace: String::new(),
                ..id.clone()
            })
    };
    let (arrived, lacking): (Vec<Arrival>, Vec<Arrival>) = arrivals
        .into_iter()
        .partition(|arrival| arrival.objects.iter().all(is_in));
    let lacks_implied = lacking.iter().any(|arrival| arrival.is_implied);
    let mut records = Vec::new();
    for Arrival { instance, .. } in arrived {
        let lacks_companions = lacks_implied && instance.label.is_core();
        // With no outline, the next run looks for what this version has dropped.
        records.push(
            Installed {
                outline: None,
                lacks_companions,
                ..instance
            }
            .record()?,
        );
    }
    Ok(vec![Operation::apply(
        resolver.batch(records).await?,
        resolver.options,
    )])
}

fn is_groundwork(object: &Object) -> bool {
    match object.group() {
        "" => [
            "Namespace",
            "ServiceAccount",
            "Service",
            "ConfigMap",
            "Secret",
        ]
        .contains(&object.kind()),
        group => ["rbac.authorization.k8s.io", cert_manager::GROUP].contains(&group),
    }
}
