//! Installs and upgrades providers. The inventory is written last, so a run that was cut short is taken up again.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;

use super::cert_manager::{self, Presence, Work};
use super::choice::{choose_with_implied, implied};
use super::footprint::{self, Found};
use super::layout::Layout;
use super::survey::Survey;
use super::{applier, cede_to_controllers, checks, stored};
use crate::capi::provider::document::sha256;
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::settings::ALL_NAMESPACES;
use crate::capi::provider::{
    Allow, Catalog, Components, Label, MissingVariables, PROVIDER_LABEL, Provider, Release, Values,
};
use crate::console;
use crate::engine::{Batch, Engine, Handle, Options};
use crate::manifest::{Fields, FieldsMut, Object, ObjectId};
use crate::settings::Timeout;

const TIMEOUT: Timeout = Timeout::minutes(10);

pub struct InstallSettings<'a> {
    pub providers: Vec<Provider>,
    pub allow: &'a [Allow],
    pub waits_for_controllers: bool,
}

/// A step's providers, fetched, rendered and checked.
pub struct Installation {
    pub releases: Vec<Release>,
    cert_manager: Work,
    components: Batch,
    /// What earlier versions had and these do not.
    dropped: Batch,
    /// The core provider's come second: until it is recorded, a rerun still adds the providers that come with it.
    records: [Batch; 2],
    waits_for_controllers: bool,
    timeout: Timeout,
    cert_manager_timeout: Timeout,
}

/// One provider of the step.
struct Member {
    instance: Installed,
    before: Option<Installed>,
    objects: Vec<Object>,
    variables: Values,
}

impl Installation {
    /// Writes nothing. It does wait for a cert-manager that is someone else's, whose kinds the providers use.
    pub async fn prepare(engine: &Engine<'_>, catalog: &Catalog, settings: InstallSettings<'_>) -> Result<Self> {
        let engine = &applier(engine);
        let (survey, presence) = futures::try_join!(Survey::take(engine), Presence::find(engine))?;
        let releases = choose(engine, catalog, &survey, settings.providers).await?;
        let mut members = render(engine, catalog, &survey, &releases, settings.allow).await?;
        let layout = lay_out(&survey, &mut members);
        layout.check(&Vec::from_iter(members.iter().map(|one| &one.instance)), &survey.installed, settings.allow)?;
        checks::contracts(&survey, &releases, &layout)?;
        for (member, release) in members.iter_mut().zip(&releases) {
            member.before.iter().try_for_each(|before| checks::version_step(before, release))?;
            checks::crd_names(release, &member.objects)?;
            member.finish(&layout)?;
        }
        drop_repeats(&mut members)?;
        checks::stored_versions(members.iter().flat_map(|member| &member.objects), &survey.crds)?;
        let dropped = find_dropped(engine, &layout, &members).await?;

        let timeout = engine.options.timeout.unwrap_or(TIMEOUT);
        let configured = catalog.cert_manager_timeout().map(|limit| Timeout::seconds(limit.as_secs().max(1)));
        let cert_manager_timeout = engine.options.timeout.or(configured).unwrap_or(TIMEOUT);
        let is_needed = members.iter().flat_map(|one| &one.objects).any(|object| cert_manager::is_needed_by(object));
        let has_core = members.iter().any(|member| member.instance.label.is_core());
        let own = match members.is_empty() {
            true => Vec::new(),
            false => presence.objects(catalog, has_core, !is_needed || engine.cluster.is_none()).await?,
        };
        if let Some(cluster) = engine.cluster.filter(|_| is_needed && own.is_empty() && !engine.options.dry_run) {
            cert_manager::wait_until_answering(cluster, cert_manager_timeout).await?;
        }
        let cert_manager = presence.prepare(engine, own).await?;

        let mut objects = Vec::from_iter((!survey.has_inventory && !members.is_empty()).then(inventory::definition));
        let mut records = [Vec::new(), Vec::new()];
        for Member { instance, before, objects: own, .. } in members {
            match before {
                Some(before) if before.version != instance.version => {
                    console::info(format_args!("{instance}: an upgrade from {}", before.version));
                }
                Some(_) => console::info(format_args!("{instance}: installed already")),
                None => console::info(format_args!("{instance}: new")),
            }
            let record = instance.record()?;
            if engine.options.dry_run {
                engine.planned.remember(&record);
            }
            records[usize::from(instance.label.is_core())].push(record);
            objects.extend(own);
        }
        let components = engine.resolve(objects, None).await?;
        let [others, core] = records;
        let records = [engine.resolve(others, None).await?, engine.resolve(core, None).await?];
        let (dropped, waits_for_controllers) = (Batch::of_live(dropped), settings.waits_for_controllers);
        Ok(Self {
            releases,
            cert_manager,
            components,
            dropped,
            records,
            waits_for_controllers,
            timeout,
            cert_manager_timeout,
        })
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        [&self.cert_manager.batch, &self.components].into_iter().chain(&self.records)
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.batches().flat_map(Batch::handles).collect()
    }

    /// In the order of applying, without the stored variables.
    pub fn objects(&self) -> Result<Vec<&Object>> {
        let ordered = self.batches().map(Batch::in_apply_order).collect::<Result<Vec<_>>>()?;
        Ok(ordered.into_iter().flatten().filter(|object| !stored::is_store(object)).collect())
    }

    pub async fn carry_out(&self, engine: &Engine<'_>) -> Result<()> {
        let engine = applier(engine);
        if self.cert_manager.batch.objects().next().is_some() {
            engine.apply(&self.cert_manager.batch).await?;
            engine.delete(&self.cert_manager.dropped).await?;
            self.wait_for_controllers(&engine, &self.cert_manager.batch, self.cert_manager_timeout).await?;
            if let Some(cluster) = engine.cluster.filter(|_| !engine.options.dry_run) {
                cert_manager::wait_until_answering(cluster, self.cert_manager_timeout).await?;
            }
        }
        // The server takes longer to establish CRDs than to accept them, so that belongs with the readiness waits.
        let engine = engine.with(Options { wait_for_crds: self.waits_for_controllers, ..engine.options });
        engine.apply(&self.components).await?;
        engine.delete(&self.dropped).await?;
        for records in &self.records {
            engine.apply(records).await?;
        }
        self.wait_for_controllers(&engine, &self.components, self.timeout).await
    }

    async fn wait_for_controllers(&self, engine: &Engine<'_>, batch: &Batch, timeout: Timeout) -> Result<()> {
        let mut controllers = batch.handles();
        controllers.retain(|handle| self.waits_for_controllers && handle.id.group == "apps");
        engine.wait_ready(controllers, timeout).await
    }
}

async fn choose(engine: &Engine<'_>, catalog: &Catalog, survey: &Survey, named: Vec<Provider>) -> Result<Vec<Release>> {
    let mut added = if survey.has_core { Vec::new() } else { implied(&named) };
    let mut named = survey.leave_operated(named);
    named.retain(|provider| !provider.label.is_none());
    // A step that was cut short may have recorded some of them already.
    added.retain(|label| survey.instances_of(label).next().is_none());
    added.retain(|label| !survey.operated.iter().any(|one| one.label == *label));
    match choose_with_implied(catalog, &named, &added, survey.core_contract).await {
        Ok(releases) => {
            let extra = releases.iter().filter(|release| added.contains(&release.provider.label));
            if let extra @ [_, ..] = &extra.map(Release::to_string).collect::<Vec<_>>()[..] {
                console::info(format_args!("adding {}, as the cluster has no core provider", extra.join(", ")));
            }
            Ok(releases)
        }
        // The cluster that could not be asked may well have them.
        Err(error) if engine.cluster.is_none() && !added.is_empty() => {
            let releases = catalog.choose(&named, survey.core_contract).await?;
            let reason = format!("{error:#}");
            console::warn(format_args!(
                "showing only the named providers: {}",
                reason.lines().next().unwrap_or_default()
            ));
            Ok(releases)
        }
        Err(error) => Err(error),
    }
}

/// One member for each of `releases`.
async fn render(
    engine: &Engine<'_>,
    catalog: &Catalog,
    survey: &Survey,
    releases: &[Release],
    allow: &[Allow],
) -> Result<Vec<Member>> {
    let entries: Vec<Provider> = releases.iter().map(|release| release.provider.clone()).collect();
    let fetch = async |release: &Release| {
        let mut components = release.components().await?;
        let before = find_instance(survey, &entries, &components, catalog, allow).cloned();
        let mut remembered = Values::new();
        if let Some(before) = &before {
            let entry = &mut components.provider;
            entry.namespace = Some(before.namespace.clone());
            entry.watch_namespace = entry.watch_namespace.take().or(before.watch_namespace.clone());
            if let Some(cluster) = engine.cluster {
                let given = catalog.variables.overridden_by(&release.provider.variables);
                remembered = stored::recall(cluster, before, &components, &given).await?;
            }
        }
        anyhow::Ok((components, before, remembered))
    };
    let fetched = try_join_all(releases.iter().map(fetch)).await?;
    let (mut members, mut missing) = (Vec::new(), MissingVariables::default());
    for (release, (components, before, mut variables)) in releases.iter().zip(fetched) {
        let rendered = components.render(&catalog.variables.falling_back_to(&variables), &catalog.images);
        let Some(rendered) = missing.note(rendered)? else { continue };
        variables.extend(rendered.used);
        let instance = Installed {
            label: release.provider.label.clone(),
            namespace: rendered.namespace,
            version: release.version.clone(),
            watch_namespace: components.provider.watch_namespace.filter(|watched| watched != ALL_NAMESPACES),
            contract: Some(release.contract),
            outline: None,
            has_prefixed_roles: before.as_ref().is_some_and(|before| before.has_prefixed_roles),
        };
        members.push(Member { instance, before, objects: rendered.objects, variables });
    }
    missing.finish()?;
    Ok(members)
}

/// The installed instance that an entry is about. With no `namespace`, that is the only one there is, wherever it is.
fn find_instance<'a>(
    survey: &'a Survey,
    entries: &[Provider],
    components: &Components,
    catalog: &Catalog,
    allow: &[Allow],
) -> Option<&'a Installed> {
    let Provider { label, namespace, .. } = &components.provider;
    let namespace = match (namespace, &survey.unclaimed(label, entries)[..]) {
        (None, []) => return None,
        (None, [only]) if !allow.contains(&Allow::MultipleInstances) => return Some(only),
        _ => components.namespace(&catalog.variables)?,
    };
    survey.installed.iter().find(|one| one.label == *label && one.namespace == namespace)
}

/// The cluster's instances once the step is done. Only one instance of a provider keeps its roles' own names.
fn lay_out(survey: &Survey, members: &mut [Member]) -> Layout {
    let mut all = survey.installed.clone();
    for Member { instance, before, .. } in members {
        all.retain(|other| !other.is_same_instance(instance));
        if before.is_none() {
            instance.has_prefixed_roles = all.iter().any(|it| it.label == instance.label && !it.has_prefixed_roles);
        }
        all.push(instance.clone());
    }
    Layout(all)
}

impl Member {
    fn finish(&mut self, layout: &Layout) -> Result<()> {
        layout.apportion(&self.instance, &mut self.objects);
        self.objects.iter_mut().for_each(|object| cede_to_controllers(&mut object.value));
        self.objects.push(stored::secret(&self.instance, &self.variables)?);
        let names: BTreeSet<String> = self.objects.iter().map(|object| object.id().qualified()).collect();
        self.instance.outline = Some(sha256(Vec::from_iter(names).join("\n").as_bytes()));
        Ok(())
    }

    fn may_have_dropped_objects(&self) -> bool {
        self.before.as_ref().is_some_and(|before| before.outline != self.instance.outline)
    }
}

/// Of an object that several providers ship alike, the first one's stays.
fn drop_repeats(members: &mut [Member]) -> Result<()> {
    let unlabelled = |object: &Object| {
        let mut value = object.value.clone();
        value.remove_at(&["metadata", "labels", PROVIDER_LABEL]);
        value
    };
    let mut first: HashMap<ObjectId, (usize, &Object)> = HashMap::new();
    let mut repeats = BTreeSet::new();
    for (position, member) in members.iter().enumerate() {
        for object in &member.objects {
            let (owner, earlier) = *first.entry(object.id()).or_insert((position, object));
            if owner != position {
                ensure!(
                    unlabelled(earlier) == unlabelled(object),
                    "{} and {} each have their own {} ({} and {})\nhint: {}",
                    members[owner].instance.label,
                    member.instance.label,
                    object.id().qualified(),
                    earlier.origin,
                    object.origin,
                    if object.namespace().is_empty() {
                        "install only one of them"
                    } else {
                        "give each its own `namespace`"
                    }
                );
                repeats.insert((position, object.id()));
            }
        }
    }
    for (position, member) in members.iter_mut().enumerate() {
        member.objects.retain(|object| !repeats.contains(&(position, object.id())));
    }
    Ok(())
}

/// What the members have in the cluster and no longer want. Fails if they want what is a neighbour's.
async fn find_dropped(engine: &Engine<'_>, layout: &Layout, members: &[Member]) -> Result<Vec<Found>> {
    let Some(cluster) = engine.cluster else { return Ok(Vec::new()) };
    let is_member = |one: &Installed| members.iter().any(|member| member.instance.is_same_instance(one));
    let changed: Vec<&Member> = members.iter().filter(|member| member.may_have_dropped_objects()).collect();
    let neighbours = members.iter().flat_map(|member| layout.neighbours(&member.instance));
    let neighbours: Vec<&Installed> = neighbours.filter(|one| !is_member(one)).collect();
    let searched = changed.iter().map(|member| &member.instance).chain(neighbours.iter().copied());
    let labels: Vec<&Label> = searched.map(|one| &one.label).collect();
    let wanted: BTreeSet<ObjectId> = members.iter().flat_map(|one| &one.objects).map(|object| object.id()).collect();
    let mut dropped = Vec::new();
    for (resource, live) in footprint::of_providers(cluster, &labels).await? {
        if !wanted.contains(&live.id()) {
            if changed.iter().any(|member| layout.belongs_to(&member.instance, &live)) {
                dropped.push((resource, live));
            }
        } else if let Some(owner) = neighbours.iter().find(|one| resource.namespaced && layout.belongs_to(one, &live)) {
            bail!(
                "{} belongs to {owner}, and would be overwritten\nhint: give each provider its own `namespace`",
                live.id().qualified()
            );
        }
    }
    Ok(dropped)
}
