//! Removes providers by their labels. The inventory goes last, so a run that was cut short is taken up again.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::installed_objects::{self, Found};
use super::layout::{self, Layout};
use super::management_cluster::ManagementCluster;
use super::operator::{OperatorLeftovers, Withdrawal};
use super::{applier, dependents, holders, stored};
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{Label, PROVIDER_LABEL, Provider, retarget};
use crate::client::{Client, ObjectRef};
use crate::engine::{ClusterView, Deletion, Operation};
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, FieldsMut, Object, ObjectId, Origin};
use crate::transform::Resolver;

#[derive(Clone)]
pub struct RemovalSettings {
    pub providers: Vec<Provider>,
    pub deletes_crds: bool,
    pub deletes_namespaces: bool,
    /// Whether cluster-api-operator goes too, once it has no provider.
    pub removes_operator: bool,
}

/// The providers that a step removes.
pub struct ProviderRemoval {
    settings: RemovalSettings,
    management_cluster: ManagementCluster,
    leaving: Vec<Installed>,
    staying: Layout,
    withdrawal: Withdrawal,
}

impl ProviderRemoval {
    /// Writes nothing.
    pub async fn prepare(view: ClusterView<'_>, mut settings: RemovalSettings) -> Result<Self> {
        let mut management_cluster = ManagementCluster::for_removal(view).await?;
        let withdrawal = Withdrawal::take(
            &mut management_cluster.operated,
            &mut settings.providers,
            settings.removes_operator,
        );
        settings.providers = management_cluster.leave_operated(settings.providers);
        settings
            .providers
            .retain(|provider| !provider.label.is_none());
        let mut leaving = Vec::new();
        for Provider {
            label, namespace, ..
        } in &settings.providers
        {
            let meant = match namespace {
                Some(namespace) => management_cluster
                    .instances_of(label)
                    .filter(|one| one.namespace == *namespace)
                    .collect(),
                None => management_cluster.unclaimed(label, &settings.providers),
            };
            match meant[..] {
                [] => {
                    let place = namespace
                        .as_ref()
                        .map(|name| format!(" in {name}"))
                        .unwrap_or_default();
                    event::note(format_args!(
                        "the inventory has no {label}{place}; removing what is left of it"
                    ));
                }
                [only] => leaving.push(only.clone()),
                _ => bail!(
                    Problem::new(format!(
                        "`{label}` has instances in `{}`",
                        meant
                            .iter()
                            .map(|one| one.namespace.as_str())
                            .collect::<Vec<_>>()
                            .join("`, `")
                    ))
                    .hint("give the `namespace` of each one to remove")
                ),
            }
        }
        let staying = Layout(
            management_cluster
                .installed
                .iter()
                .filter(|one| !leaving.contains(one))
                .cloned()
                .collect(),
        );
        Ok(Self {
            settings,
            management_cluster,
            leaving,
            staying,
            withdrawal,
        })
    }

    /// Fails while Clusters depend on the providers, other than those that are `going`.
    pub async fn check_dependents(
        &self,
        view: ClusterView<'_>,
        client: &Client,
        going: &[ObjectRef],
    ) -> Result<()> {
        // One that was applied as plain manifests runs with no record.
        let unrecorded = self
            .labels()
            .into_iter()
            .filter(|label| self.is_unrecorded(label))
            .map(|label| (label, &None));
        let leaving: Vec<_> = self
            .leaving
            .iter()
            .map(|one| (&one.label, &one.watch_namespace))
            .chain(unrecorded)
            .collect();
        if leaving.is_empty() {
            return Ok(());
        }
        let mut clusters = self.clusters(view, client).await?;
        clusters.retain(|one| !going.iter().any(|handle| handle.id == one.id()));
        let mut lines = Vec::new();
        for (label, watched) in leaving {
            let watches = |watched: &Option<String>, object: &Value| {
                watched
                    .as_ref()
                    .is_none_or(|watched| watched == object.namespace())
            };
            let is_stranded = |object: &&Value| {
                let mut others = self.staying.instances_of(label);
                watches(watched, object) && !others.any(|it| watches(&it.watch_namespace, object))
            };
            let stranded: Vec<&Value> = clusters.iter().filter(is_stranded).collect();
            let ids = dependents::of(client, &self.management_cluster, label, &stranded).await?;
            let names: Vec<String> = ids
                .iter()
                .map(|id| format!("{}/{}", id.namespace, id.name))
                .collect();
            if !names.is_empty() {
                lines.push(format!("{label} is needed by {}", names.join(", ")));
            }
        }
        ensure!(
            lines.is_empty(),
            Problem::new(format!(
                "Clusters still depend on the providers, and their machines would be left with \
                 nothing to manage or delete them:\n  {}",
                lines.join("\n  ")
            ))
            .hint("delete those Clusters or `move` them first")
        );
        Ok(())
    }

    fn labels(&self) -> BTreeSet<&Label> {
        self.settings
            .providers
            .iter()
            .map(|provider| &provider.label)
            .collect()
    }

    fn is_unrecorded(&self, label: &Label) -> bool {
        self.management_cluster.instances_of(label).next().is_none()
    }

    /// Without those that a dry run would have deleted by now.
    async fn clusters(&self, view: ClusterView<'_>, client: &Client) -> Result<Vec<Value>> {
        let mut clusters = dependents::clusters(client, &self.management_cluster).await?;
        clusters.retain(|one| !view.planned.deletes(&one.id()));
        Ok(clusters)
    }

    /// What belongs to the providers is looked for only once the step's clusters and manifests are gone.
    pub fn operations<'a>(self, step: Resolver<'a>, client: &'a Client) -> Vec<Operation<'a>> {
        vec![Operation::later(Rc::new(self).withdraw(step, client))]
    }

    async fn withdraw<'a>(
        self: Rc<Self>,
        step: Resolver<'a>,
        client: &'a Client,
    ) -> Result<Vec<Operation<'a>>> {
        // A Cluster that the step has deleted needs its providers until it is gone.
        self.check_dependents(step.view, client, &[]).await?;
        let mut operations = self.withdrawal.operations(step.view, step.options)?;
        operations.push(Operation::later(self.find_objects(step, client)));
        Ok(operations)
    }

    async fn find_objects<'a>(
        self: Rc<Self>,
        step: Resolver<'a>,
        client: &'a Client,
    ) -> Result<Vec<Operation<'a>>> {
        let Resolver { view, options, .. } = step;
        let operated = Withdrawal::remaining(view, client).await?;
        let found =
            installed_objects::of_providers(view, client, &Vec::from_iter(self.labels())).await?;
        let (mut operations, mut doomed) = (Vec::new(), Vec::new());
        let (mut labels, mut namespaces) = (Vec::new(), BTreeSet::new());
        for label in self.labels() {
            if operated.contains(label) {
                continue;
            }
            let own: Vec<&Found> = found
                .iter()
                .filter(|(_, live)| is_of(label, live))
                .collect();
            let homes = self.homes(label, &own);
            let controllers = own
                .iter()
                .map(|(_, live)| live)
                .filter(|live| live.is("apps", "Deployment"));
            let elsewhere = controllers
                .map(Fields::namespace)
                .find(|namespace| !homes.contains(*namespace));
            if let Some(namespace) = elsewhere
                && self.is_unrecorded(label)
            {
                event::warn(format_args!(
                    "keeping {label}: it runs in `{namespace}`, which the step does not name"
                ));
                continue;
            }
            labels.push(label.clone());
            operations.extend(self.hand_over(step, label, &own).await?);
            for (resource, live) in own
                .into_iter()
                .filter(|(_, live)| self.goes(label, &homes, live))
            {
                if installed_objects::was_installed(live) {
                    doomed.push((resource.clone(), live.clone()));
                } else {
                    let reason = format!(
                        "it has the labels of {label}, but neither this mixin nor clusterctl \
                         wrote it"
                    );
                    view.journal.keep(live, reason);
                }
            }
            namespaces.extend(homes);
        }
        doomed.extend(Withdrawal::inputs(client, &labels).await?);
        let mut operator = OperatorLeftovers::default();
        if self.settings.removes_operator {
            operator = OperatorLeftovers::find(client, &operated).await?;
        }
        doomed.extend(operator.objects);
        namespaces.extend(operator.namespaces);
        let mut doomed_ids: Vec<ObjectId> = doomed.iter().map(|(_, live)| live.id()).collect();
        doomed_ids.extend(self.withdrawal.ids());
        let delete = move |found: Vec<Found>| {
            Ok(vec![Operation::Delete(
                Deletion::of_live(found, view.rules)?,
                options,
            )])
        };
        operations.extend(delete(doomed)?);
        if self.settings.deletes_crds {
            let removal = self.clone();
            labels.retain(|label| self.staying.instances_of(label).next().is_none());
            operations.push(Operation::later(async move {
                let crds = labels
                    .iter()
                    .flat_map(|label| removal.management_cluster.crds_of(label))
                    .chain(&operator.crds);
                delete(holders::without_instances(view, client, crds, &doomed_ids).await)
            }));
        }
        if self.settings.deletes_namespaces {
            let removal = self.clone();
            operations.push(Operation::later(async move {
                delete(removal.vacated(view, client, namespaces).await?)
            }));
        }
        operations.push(Operation::later(async move {
            delete(self.records(client).await?)
        }));
        Ok(operations)
    }

    async fn records(&self, client: &Client) -> Result<Vec<Found>> {
        let mut records = Vec::new();
        for handle in self.leaving.iter().map(Installed::handle) {
            records.extend(
                handle
                    .read(client)
                    .await?
                    .map(|live| (handle.resource, live)),
            );
        }
        let staying: Vec<String> = self.staying.0.iter().map(Installed::to_string).collect();
        if !staying.is_empty() {
            event::note(format_args!("these providers stay: {}", staying.join(", ")));
        }
        Ok(records)
    }

    /// The namespaces from which `label` goes. An install that failed, or an earlier uninstall, leaves no record.
    fn homes(&self, label: &Label, own: &[&Found]) -> BTreeSet<String> {
        let recorded = self.leaving.iter().filter(|one| one.label == *label);
        let mut homes: BTreeSet<String> = recorded.map(|one| one.namespace.clone()).collect();
        let entries: Vec<&Provider> = self
            .settings
            .providers
            .iter()
            .filter(|entry| entry.label == *label)
            .collect();
        if homes.is_empty() && entries.iter().any(|entry| entry.namespace.is_none()) {
            homes.extend(own.iter().filter_map(|(_, live)| match live.kind() {
                "Namespace" => Some(live.name().into()),
                _ => stored::is_store(live).then(|| live.namespace().into()),
            }));
        }
        homes.extend(entries.iter().filter_map(|entry| entry.namespace.clone()));
        homes.retain(|home| {
            !self
                .staying
                .instances_of(label)
                .any(|one| one.namespace == *home)
        });
        homes
    }

    fn goes(&self, label: &Label, homes: &BTreeSet<String>, live: &Value) -> bool {
        let mut others = self.staying.instances_of(label).peekable();
        if layout::is_shared(live) {
            others.peek().is_none()
        } else if layout::is_cluster_role_or_binding(live) {
            others.peek().is_none()
                || layout::role_owner(live).map_or_else(
                    || others.all(|one| one.has_prefixed_roles),
                    |owner| homes.contains(owner),
                )
        } else {
            homes.contains(live.namespace())
        }
    }

    /// Points the CRDs and webhooks of an instance that leaves at the newest one that stays.
    async fn hand_over<'a>(
        &self,
        step: Resolver<'a>,
        label: &Label,
        own: &[&Found],
    ) -> Result<Option<Operation<'a>>> {
        let before = Layout(self.management_cluster.installed.clone());
        let (Some(supplier), Some(heir)) = (before.supplier(label), self.staying.supplier(label))
        else {
            return Ok(None);
        };
        if supplier == heir {
            return Ok(None);
        }
        let webhooks = own
            .iter()
            .map(|(_, live)| live)
            .filter(|live| live.kind().ends_with("WebhookConfiguration"));
        let mut objects: Vec<Object> = webhooks
            .chain(self.management_cluster.crds_of(label))
            .map(as_applied)
            .collect();
        retarget(&mut objects, &heir.namespace)?;
        event::note(format_args!("{heir} is to serve the CRDs and webhooks"));
        if supplier.version != heir.version {
            event::warn(format_args!(
                "the CRDs and webhook rules of {label} are still those of {}; run the step that \
                 installs {heir} again",
                supplier.version
            ));
        }
        let resolver = applier(step);
        Ok(Some(Operation::apply(
            resolver.batch(objects).await?,
            resolver.options,
        )))
    }

    async fn vacated(
        &self,
        view: ClusterView<'_>,
        client: &Client,
        names: BTreeSet<String>,
    ) -> Result<Vec<Found>> {
        let clusters = self.clusters(view, client).await?;
        let staying = self
            .staying
            .0
            .iter()
            .map(|one| (&one.label, &one.namespace));
        let operated = self.management_cluster.operated.iter();
        let operated = operated.map(|one| (&one.label, &one.namespace));
        let tenants = Vec::from_iter(staying.chain(operated));
        holders::vacant(view, client, names, &tenants, &clusters).await
    }
}

fn is_of(label: &Label, live: &Value) -> bool {
    live.label(PROVIDER_LABEL) == Some(&label.to_string())
}

/// A live object without what the server and controllers have added.
fn as_applied(live: &Value) -> Object {
    let mut value = live.clone();
    value.remove_at(&["status"]);
    value
        .map_at(&["metadata"])
        .retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    Object::new(value, Origin::default())
}
