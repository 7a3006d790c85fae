//! Renders each provider of a step as the instance that it is to be.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use futures::future::try_join_all;

use super::layout::Layout;
use super::management_cluster::ManagementCluster;
use super::stored::{self, Recovery};
use crate::capi::provider::InstallSettings;
use crate::capi::provider::document::sha256;
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::settings::ALL_NAMESPACES;
use crate::capi::provider::{Allow, Catalog, Components, PROVIDER_LABEL, Provider, Release};
use crate::capi::variables::{MissingVariables, Values};
use crate::engine::ClusterView;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, FieldsMut, Object, ObjectId};

/// One provider of the step.
pub struct Member {
    pub instance: Installed,
    pub before: Option<Installed>,
    pub objects: Vec<Object>,
    pub components: Components,
    pub variables: Values,
    /// The variables that it had before.
    pub remembered: Values,
}

/// One member for each of `releases`.
pub async fn render(
    view: ClusterView<'_>,
    catalog: &Catalog,
    management_cluster: &ManagementCluster,
    releases: &[Release],
    settings: &InstallSettings,
) -> Result<Vec<Member>> {
    let allow = &settings.allow;
    let entries: Vec<Provider> = releases
        .iter()
        .map(|release| release.provider.clone())
        .collect();
    let fetch = async |release: &Release| {
        let mut components = release.components().await?;
        let before =
            find_instance(management_cluster, &entries, &components, catalog, allow).cloned();
        if let Some(before) = &before {
            let entry = &mut components.provider;
            entry.namespace = Some(before.namespace.clone());
            entry.watch_namespace = entry
                .watch_namespace
                .take()
                .or(before.watch_namespace.clone());
        }
        let recovery = match (&settings.operator, &before) {
            (None, _) => Recovery::Options,
            (_, Some(before)) if before.version == release.version => Recovery::Everything,
            _ => Recovery::Requirements,
        };
        let remembered = recall(view, catalog, management_cluster, &components, recovery).await?;
        anyhow::Ok((components, before, remembered))
    };
    let fetched = try_join_all(releases.iter().map(fetch)).await?;
    let (mut members, mut missing) = (Vec::new(), MissingVariables::default());
    for (release, (components, before, remembered)) in releases.iter().zip(fetched) {
        let mut variables = remembered.clone();
        let rendered = components.render(
            &catalog.variables.falling_back_to(&variables),
            &catalog.images,
        );
        let Some(rendered) = missing.note(rendered)? else {
            continue;
        };
        variables.extend(rendered.used);
        let instance = Installed {
            label: release.provider.label.clone(),
            namespace: rendered.namespace,
            version: release.version.clone(),
            watch_namespace: components
                .provider
                .watch_namespace
                .clone()
                .filter(|watched| watched != ALL_NAMESPACES),
            contract: Some(release.contract),
            outline: None,
            has_prefixed_roles: before
                .as_ref()
                .is_some_and(|before| before.has_prefixed_roles),
            lacks_companions: false,
            is_added: !release.provider.label.is_core()
                && !settings.names(&release.provider.label)
                && before.as_ref().is_none_or(|before| before.is_added),
            is_operated: settings.operator.is_some(),
        };
        members.push(Member {
            instance,
            before,
            objects: rendered.objects,
            components,
            variables,
            remembered,
        });
    }
    missing.finish()?;
    Ok(members)
}

async fn recall(
    view: ClusterView<'_>,
    catalog: &Catalog,
    management_cluster: &ManagementCluster,
    components: &Components,
    recovery: Recovery,
) -> Result<Values> {
    let Some(client) = view.client else {
        return Ok(Values::new());
    };
    let operated = management_cluster.operated_as(&components.provider.label);
    if let Some(operated) = operated
        && let Some(values) = operated.variables(client).await?
    {
        return Ok(values);
    }
    // A run that was killed has left no record, but the inventory's CRD and the variables, which go in first.
    if (management_cluster.has_inventory || operated.is_some())
        && let Some(namespace) = components.namespace(&catalog.variables)
    {
        let given = catalog
            .variables
            .overridden_by(&components.provider.variables);
        return stored::recall(client, &namespace, components, &given, recovery).await;
    }
    Ok(Values::new())
}

/// The installed instance that an entry is about. With no `namespace`, that is the only one there is, wherever it is.
fn find_instance<'a>(
    management_cluster: &'a ManagementCluster,
    entries: &[Provider],
    components: &Components,
    catalog: &Catalog,
    allow: &[Allow],
) -> Option<&'a Installed> {
    let Provider {
        label, namespace, ..
    } = &components.provider;
    let namespace = match (namespace, &management_cluster.unclaimed(label, entries)[..]) {
        (None, []) => return None,
        (None, [only]) if !allow.contains(&Allow::MultipleInstances) => return Some(only),
        _ => components.namespace(&catalog.variables)?,
    };
    management_cluster
        .installed
        .iter()
        .find(|one| one.label == *label && one.namespace == namespace)
}

/// The cluster's instances once the step is done. Only one instance of a provider keeps its roles' own names.
pub fn lay_out(management_cluster: &ManagementCluster, members: &mut [Member]) -> Layout {
    let mut all = management_cluster.installed.clone();
    for Member {
        instance, before, ..
    } in members
    {
        all.retain(|other| !other.is_same_instance(instance));
        if before.is_none() {
            instance.has_prefixed_roles = all
                .iter()
                .any(|it| it.label == instance.label && !it.has_prefixed_roles);
        }
        all.push(instance.clone());
    }
    Layout(all)
}

impl Member {
    pub fn finish(&mut self, layout: &Layout) -> Result<()> {
        layout.apportion(&self.instance, &mut self.objects);
        if self.instance.is_operated {
            return Ok(());
        }
        self.objects
            .push(stored::secret(&self.instance, &self.variables)?);
        let names: BTreeSet<String> = self
            .objects
            .iter()
            .map(|object| object.id().qualified())
            .collect();
        self.instance.outline = Some(sha256(Vec::from_iter(names).join("\n").as_bytes()));
        Ok(())
    }

    pub fn changes_version(&self) -> bool {
        let before = self.before.as_ref();
        before.is_none_or(|before| before.version != self.instance.version)
    }

    /// `recorded` is the inventory, which has a provider until its handover is finished.
    pub fn may_have_dropped_objects(&self, recorded: &[Installed]) -> bool {
        let Some(before) = &self.before else {
            return false;
        };
        if self.instance.is_operated {
            return self.changes_version() || recorded.iter().any(|it| it.is_same_instance(before));
        }
        before.outline != self.instance.outline
    }

    pub fn announce(&self) {
        let instance = &self.instance;
        match &self.before {
            Some(before) if self.changes_version() => {
                event::note(format_args!(
                    "{instance}: an upgrade from {}",
                    before.version
                ));
            }
            Some(_) => event::note(format_args!("{instance}: installed already")),
            None => event::note(format_args!("{instance}: new")),
        }
    }
}

/// Of an object that several providers ship alike, the first one's stays.
pub fn drop_repeats(members: &mut [Member]) -> Result<()> {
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
                    Problem::new(format!(
                        "{} and {} each have their own {} ({} and {})",
                        members[owner].instance.label,
                        member.instance.label,
                        object.id().qualified(),
                        earlier.origin,
                        object.origin
                    ))
                    .hint(if object.namespace().is_empty() {
                        "install only one of them"
                    } else {
                        "give each its own `namespace`"
                    })
                );
                repeats.insert((position, object.id()));
            }
        }
    }
    for (position, member) in members.iter_mut().enumerate() {
        member
            .objects
            .retain(|object| !repeats.contains(&(position, object.id())));
    }
    Ok(())
}
