//! Installs and upgrades providers: the checks and cert-manager, then either their objects or the operator's.

use anyhow::Result;
use futures::FutureExt;
use futures::future::{OptionFuture, join_all};

use super::cert_manager::{self, Presence};
use super::direct::DirectInstall;
use super::installed_objects::Found;
use super::management_cluster::ManagementCluster;
use super::member::{self, Member};
use super::operator::{self, Delegation, OperatorPresence};
use super::prerequisite::Prerequisite;
use super::{applier, checks, choice, dropped};
use crate::capi::provider::{Catalog, InstallSettings, Release};
use crate::client::ObjectRef;
use crate::engine::{ClusterView, Mode, Operation};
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

/// A step's providers, fetched, rendered and checked.
pub struct ProviderInstall<'a> {
    pub releases: Vec<Release>,
    resolver: Resolver<'a>,
    cert_manager: Prerequisite,
    installer: Installer,
    waits_for_controllers: bool,
    cert_manager_timeout: Timeout,
}

enum Installer {
    Mixin(Box<DirectInstall>),
    Operator(Box<Delegation>),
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
            OptionFuture::from(awaited.map(|it| cert_manager::probe().gets_answer_at_once(it)))
                .map(Ok),
            discover_usual_kinds(view),
        )?;
        let Checked {
            management_cluster,
            releases,
            members,
            dropped,
        } = checked;
        let configured = catalog
            .cert_manager_timeout()
            .map(|limit| Timeout::seconds(limit.as_secs().max(1)));
        let cert_manager_timeout = step.options.timeout.or(configured).unwrap_or(TIMEOUT);
        let has_core = members.iter().any(|member| member.instance.label.is_core());
        let (mut operator, mut operator_objects) = (None, Vec::new());
        if let Some(wanted) = &settings.operator {
            let presence = OperatorPresence::find(view, &management_cluster.operated).await?;
            operator_objects = presence.objects(catalog, wanted, has_core).await?;
            operator = Some(presence);
        }
        let objects = members.iter().flat_map(|one| &one.objects);
        let mut objects = objects.chain(&operator_objects);
        let is_needed = objects.any(|object| cert_manager::is_needed_by(object));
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
            cert_manager::probe()
                .wait_until_answered(client, cert_manager_timeout)
                .await?;
        }
        let cert_manager = presence.prepare(resolver, own).await?;
        members.iter().for_each(Member::announce);
        let installer = match operator {
            Some(presence) => {
                let operator = presence.prepare(resolver, operator_objects).await?;
                let (cluster, members) = (&management_cluster, members.into_iter().zip(&releases));
                let delegation =
                    Delegation::prepare(resolver, catalog, cluster, operator, members, dropped);
                Installer::Operator(Box::new(Box::pin(delegation).await?))
            }
            None => {
                let has_inventory = management_cluster.has_inventory;
                let direct =
                    DirectInstall::prepare(resolver, settings, has_inventory, members, dropped);
                Installer::Mixin(Box::new(direct.await?))
            }
        };
        Ok(Self {
            releases,
            resolver,
            cert_manager,
            installer,
            waits_for_controllers: settings.waits_for_controllers,
            cert_manager_timeout,
        })
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        let own = match &self.installer {
            Installer::Mixin(direct) => direct.handles(),
            Installer::Operator(delegation) => delegation.handles(),
        };
        [self.cert_manager.batch.handles(), own].concat()
    }

    pub fn operations(self) -> Vec<Operation<'a>> {
        let (resolver, waits) = (self.resolver, self.waits_for_controllers);
        let limit = self.cert_manager_timeout;
        let mut operations = self
            .cert_manager
            .operations(resolver.options, waits.then_some(limit));
        if let Some(client) = resolver.view.client
            && !operations.is_empty()
        {
            let answering = cert_manager::probe().wait_until_answered(client, limit);
            operations.push(Operation::WaitUntil(answering.boxed_local()));
        }
        let timeout = resolver.options.timeout.unwrap_or(TIMEOUT);
        operations.extend(match self.installer {
            Installer::Mixin(direct) => direct.operations(resolver, waits, timeout),
            Installer::Operator(delegation) => delegation.operations(resolver, waits, timeout),
        });
        operations
    }
}

struct Checked {
    management_cluster: ManagementCluster,
    releases: Vec<Release>,
    members: Vec<Member>,
    dropped: Vec<Found>,
}

async fn render_and_check(
    view: ClusterView<'_>,
    catalog: &Catalog,
    settings: &InstallSettings,
) -> Result<Checked> {
    let management_cluster = ManagementCluster::for_install(view, &settings.providers).await?;
    let releases = choice::for_step(view, catalog, &management_cluster, settings).await?;
    let mut members =
        member::render(view, catalog, &management_cluster, &releases, settings).await?;
    let layout = member::lay_out(&management_cluster, &mut members);
    if settings.operator.is_some() {
        operator::check(view, &management_cluster, &layout, &members, &releases).await?;
    }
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
    let dropped = dropped::find(view, &layout, &members, &management_cluster.recorded).await?;
    Ok(Checked {
        management_cluster,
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
