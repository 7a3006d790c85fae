//! Installs and upgrades providers. The inventory is written last, so a run that was cut short is taken up again.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::FutureExt;
use futures::future::{OptionFuture, join_all};

use super::cert_manager::{self, CertManagerUpdate, Presence};
use super::management_cluster::ManagementCluster;
use super::member::{self, Member};
use super::{applier, checks, choice, dropped};
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{Allow, Catalog, Provider, Release, inventory};
use crate::client::ObjectRef;
use crate::engine::{Batch, ClusterView, DEPENDS_ON, Deletion, Mode, Operation};
use crate::event;
use crate::object::{Fields, Object, ObjectId};
use crate::settings::Timeout;
use crate::transform::Resolver;

const TIMEOUT: Timeout = Timeout::minutes(10);
/// A kind of each API version that nearly every release uses.
const USUAL_KINDS: [(&str, &str); 6] = [
    ("v1", "Namespace"),
    ("apps/v1", "Deployment"),
    ("rbac.authorization.k8s.io/v1", "Role"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
    ),
    ("cert-manager.io/v1", "Issuer"),
];

pub struct InstallSettings {
    pub providers: Vec<Provider>,
    pub allow: Vec<Allow>,
    pub waits_for_controllers: bool,
}

/// A step's providers, fetched, rendered and checked.
pub struct ProviderInstall<'a> {
    pub releases: Vec<Release>,
    resolver: Resolver<'a>,
    cert_manager: CertManagerUpdate,
    /// What can go ahead of the providers' CRDs, after which the API server is busy for seconds.
    groundwork: Batch,
    components: Batch,
    /// What earlier versions had and these do not.
    dropped: Deletion,
    /// Where the step adds providers, the core provider's come second: until it is recorded, a rerun still adds them.
    records: [Batch; 2],
    arrivals: Vec<Arrival>,
    waits_for_controllers: bool,
    cert_manager_timeout: Timeout,
}

/// What it takes to record one provider when the step as a whole fails.
struct Arrival {
    instance: Installed,
    objects: Vec<ObjectId>,
    is_named: bool,
}

impl<'a> ProviderInstall<'a> {
    /// For a real run, waits for a cert-manager that is someone else's, whose kinds the providers use.
    pub async fn prepare(
        step: Resolver<'a>,
        catalog: &Catalog,
        settings: &InstallSettings,
    ) -> Result<Self> {
        let (resolver, view) = (applier(step), step.view);
        let awaited = if view.mode == Mode::Execute {
            view.client
        } else {
            None
        };
        let (checked, presence, is_answering, ()) = futures::try_join!(
            render_and_check(view, catalog, settings),
            Presence::find(view),
            OptionFuture::from(awaited.map(cert_manager::answers_at_once)).map(Ok),
            discover_usual_kinds(view),
        )?;
        let Checked {
            has_inventory,
            releases,
            members,
            dropped,
        } = checked;
        let configured = catalog
            .cert_manager_timeout()
            .map(|limit| Timeout::seconds(limit.as_secs().max(1)));
        let cert_manager_timeout = step.options.timeout.or(configured).unwrap_or(TIMEOUT);
        let mut objects = members.iter().flat_map(|one| &one.objects);
        let is_needed = objects.any(|object| cert_manager::is_needed_by(object));
        let has_core = members.iter().any(|member| member.instance.label.is_core());
        let mut own = Vec::new();
        if !members.is_empty() {
            own = presence
                .objects(catalog, has_core, !is_needed || view.client.is_none())
                .await?;
        }
        if let Some(client) = awaited
            && is_needed
            && own.is_empty()
            && is_answering == Some(false)
        {
            cert_manager::wait_until_answering(client, cert_manager_timeout).await?;
        }
        let cert_manager = presence.prepare(resolver, own).await?;
        let arrivals: Vec<Arrival> = members
            .iter()
            .map(|member| Arrival::of(member, settings))
            .collect();
        let adds_providers = arrivals.iter().any(|arrival| !arrival.is_named);
        let [groundwork, components, first, second] =
            sort_objects(members, has_inventory, adds_providers)?;
        Ok(Self {
            releases,
            resolver,
            cert_manager,
            groundwork: resolver.batch(groundwork).await?,
            components: resolver.batch(components).await?,
            dropped,
            records: [resolver.batch(first).await?, resolver.batch(second).await?],
            arrivals,
            waits_for_controllers: settings.waits_for_controllers,
            cert_manager_timeout,
        })
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        let batches = [&self.cert_manager.batch, &self.groundwork, &self.components];
        batches
            .into_iter()
            .chain(&self.records)
            .flat_map(Batch::handles)
            .collect()
    }

    pub fn operations(self) -> Vec<Operation<'a>> {
        let Self {
            mut resolver,
            waits_for_controllers,
            cert_manager_timeout,
            ..
        } = self;
        let controllers = |batch: &Batch| {
            let mut handles = batch.handles();
            handles.retain(|handle| waits_for_controllers && handle.id.group == "apps");
            handles
        };
        let mut operations = Vec::new();
        let CertManagerUpdate { batch, dropped } = self.cert_manager;
        if !batch.is_empty() {
            let wait = Operation::Wait(controllers(&batch), cert_manager_timeout);
            let options = resolver.options;
            operations.extend([
                Operation::apply(batch, options),
                Operation::Prune(dropped, options),
                wait,
            ]);
            if let Some(client) = resolver.view.client {
                let answering = cert_manager::wait_until_answering(client, cert_manager_timeout);
                operations.push(Operation::WaitUntil(answering.boxed_local()));
            }
        }
        // The server takes longer to establish CRDs than to accept them, so that belongs with the readiness waits.
        resolver.options.wait_for_crds = waits_for_controllers;
        let options = resolver.options;
        let wait = Operation::Wait(
            controllers(&self.components),
            options.timeout.unwrap_or(TIMEOUT),
        );
        operations.push(Operation::apply(self.groundwork, options));
        operations.push(Operation::Try {
            operations: vec![
                Operation::apply(self.components, options),
                Operation::Prune(self.dropped, options),
            ],
            on_failure: vec![Operation::later(record_arrivals(resolver, self.arrivals))],
        });
        operations.extend(
            self.records
                .map(|records| Operation::apply(records, options)),
        );
        operations.push(wait);
        operations
    }
}

impl Arrival {
    fn of(member: &Member, settings: &InstallSettings) -> Self {
        Self {
            instance: member.instance.clone(),
            objects: member.objects.iter().map(|object| object.id()).collect(),
            is_named: settings
                .providers
                .iter()
                .any(|entry| entry.label == member.instance.label),
        }
    }
}

/// The objects of each batch, in the order of [`ProviderInstall`]'s fields.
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
        instance,
        before,
        objects,
        ..
    } in members
    {
        match before {
            Some(before) if before.version != instance.version => {
                event::note(format_args!(
                    "{instance}: an upgrade from {}",
                    before.version
                ));
            }
            Some(_) => event::note(format_args!("{instance}: installed already")),
            None => event::note(format_args!("{instance}: new")),
        }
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
    let lacks_implied = lacking.iter().any(|arrival| !arrival.is_named);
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

struct Checked {
    has_inventory: bool,
    releases: Vec<Release>,
    members: Vec<Member>,
    dropped: Deletion,
}

async fn render_and_check(
    view: ClusterView<'_>,
    catalog: &Catalog,
    settings: &InstallSettings,
) -> Result<Checked> {
    let management_cluster = ManagementCluster::for_install(view, &settings.providers).await?;
    let releases = choice::for_step(
        view,
        catalog,
        &management_cluster,
        settings.providers.clone(),
    )
    .await?;
    let mut members = member::render(
        view,
        catalog,
        &management_cluster,
        &releases,
        &settings.allow,
    )
    .await?;
    let layout = member::lay_out(&management_cluster, &mut members);
    layout.check(
        &Vec::from_iter(members.iter().map(|one| &one.instance)),
        &management_cluster.installed,
        &settings.allow,
    )?;
    checks::contracts(&management_cluster, &releases, &layout)?;
    for (member, release) in members.iter_mut().zip(&releases) {
        // To `status`, a version that a run would refuse to change is only drift.
        if let Some(before) = &member.before
            && view.mode != Mode::Inspect
        {
            checks::version_step(before, release)?;
        }
        checks::crd_names(release, &member.objects)?;
        member.finish(&layout)?;
    }
    member::drop_repeats(&mut members)?;
    checks::stored_versions(
        members.iter().flat_map(|member| &member.objects),
        &management_cluster.crds,
    )?;
    let dropped = Deletion::of_live(dropped::find(view, &layout, &members).await?, view.rules)?;
    Ok(Checked {
        has_inventory: management_cluster.has_inventory,
        releases,
        members,
        dropped,
    })
}

/// Asked while the releases are read, the answers are at hand when their objects are resolved. So are the errors.
async fn discover_usual_kinds(view: ClusterView<'_>) -> Result<()> {
    if let Some(client) = view.client {
        join_all(USUAL_KINDS.map(|(api_version, kind)| client.resource(api_version, kind))).await;
    }
    Ok(())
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
