//! Installs and upgrades providers. The inventory is written last, so a run that was cut short is taken up again.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::join_all;

use super::cert_manager::{self, Presence, Work};
use super::management_cluster::ManagementCluster;
use super::member::{self, Member};
use super::{applier, checks, choice, dropped, stored};
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{Allow, Catalog, Provider, Release, inventory};
use crate::client::ObjectRef;
use crate::engine::{Batch, DEPENDS_ON, Engine, Options};
use crate::event;
use crate::object::{Fields, Object, ObjectId};
use crate::settings::Timeout;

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

pub struct InstallSettings<'a> {
    pub providers: Vec<Provider>,
    pub allow: &'a [Allow],
    pub waits_for_controllers: bool,
}

/// A step's providers, fetched, rendered and checked.
pub struct ProviderInstall {
    pub releases: Vec<Release>,
    cert_manager: Work,
    /// What can go ahead of the providers' CRDs, after which the API server is busy for seconds.
    groundwork: Batch,
    components: Batch,
    /// What earlier versions had and these do not.
    dropped: Batch,
    /// Where the step adds providers, the core provider's come second: until it is recorded, a rerun still adds them.
    records: [Batch; 2],
    arrivals: Vec<Arrival>,
    waits_for_controllers: bool,
    timeout: Timeout,
    cert_manager_timeout: Timeout,
}

/// What it takes to record one provider when the step as a whole fails.
struct Arrival {
    instance: Installed,
    objects: Vec<ObjectId>,
    is_named: bool,
}

impl ProviderInstall {
    /// Writes nothing. It does wait for a cert-manager that is someone else's, whose kinds the providers use.
    pub async fn prepare(
        engine: &Engine<'_>,
        catalog: &Catalog,
        settings: InstallSettings<'_>,
    ) -> Result<Self> {
        let engine = &applier(engine);
        let (checked, presence, is_answering, ()) = futures::try_join!(
            render_and_check(engine, catalog, &settings),
            Presence::find(engine),
            async { Ok(cert_manager::answers_at_once(engine).await) },
            discover_usual_kinds(engine),
        )?;
        let Checked {
            has_inventory,
            releases,
            members,
            dropped,
        } = checked;

        let timeout = engine.options.timeout.unwrap_or(TIMEOUT);
        let configured = catalog
            .cert_manager_timeout()
            .map(|limit| Timeout::seconds(limit.as_secs().max(1)));
        let cert_manager_timeout = engine.options.timeout.or(configured).unwrap_or(TIMEOUT);
        let is_needed = members
            .iter()
            .flat_map(|one| &one.objects)
            .any(|object| cert_manager::is_needed_by(object));
        let has_core = members.iter().any(|member| member.instance.label.is_core());
        let own = match members.is_empty() {
            true => Vec::new(),
            false => {
                presence
                    .objects(catalog, has_core, !is_needed || engine.client.is_none())
                    .await?
            }
        };
        if is_needed && own.is_empty() && !is_answering {
            cert_manager::wait_until_answering(engine, cert_manager_timeout).await?;
        }
        let cert_manager = presence.prepare(engine, own).await?;

        let is_named = |member: &Member| {
            settings
                .providers
                .iter()
                .any(|entry| entry.label == member.instance.label)
        };
        let adds_providers = !members.iter().all(is_named);
        let arrival = |member: &Member| Arrival {
            instance: member.instance.clone(),
            objects: member.objects.iter().map(|object| object.id()).collect(),
            is_named: is_named(member),
        };
        let arrivals = members.iter().map(arrival).collect();
        let mut groundwork =
            Vec::from_iter((!has_inventory && !members.is_empty()).then(inventory::definition));
        let (mut components, mut records) = (Vec::new(), [Vec::new(), Vec::new()]);
        // Declared dependencies hold within one batch only.
        let may_split = members
            .iter()
            .flat_map(|one| &one.objects)
            .all(|it| it.annotation(DEPENDS_ON).is_none());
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
            let record = instance.record()?;
            if engine.options.dry_run {
                engine.planned.remember(&record);
            }
            records[usize::from(adds_providers && instance.label.is_core())].push(record);
            for object in objects {
                if may_split && is_groundwork(&object) {
                    &mut groundwork
                } else {
                    &mut components
                }
                .push(object);
            }
        }
        let [first, second] = records;
        Ok(Self {
            releases,
            cert_manager,
            groundwork: engine.resolve(groundwork, None).await?,
            components: engine.resolve(components, None).await?,
            dropped,
            records: [
                engine.resolve(first, None).await?,
                engine.resolve(second, None).await?,
            ],
            arrivals,
            waits_for_controllers: settings.waits_for_controllers,
            timeout,
            cert_manager_timeout,
        })
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        [&self.cert_manager.batch, &self.groundwork, &self.components]
            .into_iter()
            .chain(&self.records)
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        self.batches().flat_map(Batch::handles).collect()
    }

    /// In the order of applying, without the stored variables.
    pub fn objects(&self) -> Result<Vec<&Object>> {
        let ordered = self
            .batches()
            .map(Batch::in_apply_order)
            .collect::<Result<Vec<_>>>()?;
        Ok(ordered
            .into_iter()
            .flatten()
            .filter(|object| !stored::is_store(object))
            .collect())
    }

    pub async fn execute(&self, engine: &Engine<'_>) -> Result<()> {
        let engine = applier(engine);
        if self.cert_manager.batch.objects().next().is_some() {
            engine.apply(&self.cert_manager.batch).await?;
            engine.prune(&self.cert_manager.dropped).await?;
            self.wait_for_controllers(&engine, &self.cert_manager.batch, self.cert_manager_timeout)
                .await?;
            cert_manager::wait_until_answering(&engine, self.cert_manager_timeout).await?;
        }
        // The server takes longer to establish CRDs than to accept them, so that belongs with the readiness waits.
        let engine = engine.with(Options {
            wait_for_crds: self.waits_for_controllers,
            ..engine.options
        });
        engine.apply(&self.groundwork).await?;
        let applying = async {
            engine.apply(&self.components).await?;
            engine.prune(&self.dropped).await
        };
        if let Err(error) = applying.await {
            if let Err(second) = self.record_arrivals(&engine).await {
                event::warn(format_args!(
                    "the providers that went in are not recorded: {second:#}"
                ));
            }
            return Err(error);
        }
        for records in &self.records {
            engine.apply(records).await?;
        }
        self.wait_for_controllers(&engine, &self.components, self.timeout)
            .await
    }

    /// Records each provider of which every object went in, so that its version counts for the next run.
    async fn record_arrivals(&self, engine: &Engine<'_>) -> Result<()> {
        if engine.options.dry_run {
            return Ok(());
        }
        let applied: BTreeSet<ObjectId> = engine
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
        let mut records = Vec::new();
        let is_awaited =
            |arrival: &Arrival| !arrival.is_named && !arrival.objects.iter().all(is_in);
        let lacks_some = self.arrivals.iter().any(is_awaited);
        for Arrival {
            instance, objects, ..
        } in &self.arrivals
        {
            if objects.iter().all(is_in) {
                let lacks_companions = lacks_some && instance.label.is_core();
                // With no outline, the next run looks for what this version has dropped.
                records.push(
                    Installed {
                        outline: None,
                        lacks_companions,
                        ..instance.clone()
                    }
                    .record()?,
                );
            }
        }
        engine.apply(&engine.resolve(records, None).await?).await
    }

    async fn wait_for_controllers(
        &self,
        engine: &Engine<'_>,
        batch: &Batch,
        timeout: Timeout,
    ) -> Result<()> {
        let mut controllers = batch.handles();
        controllers.retain(|handle| self.waits_for_controllers && handle.id.group == "apps");
        engine.wait_ready(controllers, timeout).await
    }
}

struct Checked {
    has_inventory: bool,
    releases: Vec<Release>,
    members: Vec<Member>,
    dropped: Batch,
}

async fn render_and_check(
    engine: &Engine<'_>,
    catalog: &Catalog,
    settings: &InstallSettings<'_>,
) -> Result<Checked> {
    let management_cluster = ManagementCluster::for_install(engine, &settings.providers).await?;
    let releases = choice::for_step(
        engine,
        catalog,
        &management_cluster,
        settings.providers.clone(),
    )
    .await?;
    let mut members = member::render(
        engine,
        catalog,
        &management_cluster,
        &releases,
        settings.allow,
    )
    .await?;
    let layout = member::lay_out(&management_cluster, &mut members);
    layout.check(
        &Vec::from_iter(members.iter().map(|one| &one.instance)),
        &management_cluster.installed,
        settings.allow,
    )?;
    checks::contracts(&management_cluster, &releases, &layout)?;
    for (member, release) in members.iter_mut().zip(&releases) {
        member
            .before
            .iter()
            .try_for_each(|before| checks::version_step(before, release))?;
        checks::crd_names(release, &member.objects)?;
        member.finish(&layout)?;
    }
    member::drop_repeats(&mut members)?;
    checks::stored_versions(
        members.iter().flat_map(|member| &member.objects),
        &management_cluster.crds,
    )?;
    let dropped = Batch::of_live(dropped::find(engine, &layout, &members).await?);
    Ok(Checked {
        has_inventory: management_cluster.has_inventory,
        releases,
        members,
        dropped,
    })
}

/// Asked while the releases are read, the answers are at hand when their objects are resolved. So are the errors.
async fn discover_usual_kinds(engine: &Engine<'_>) -> Result<()> {
    if let Some(client) = engine.client {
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
