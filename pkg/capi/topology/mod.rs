//! What the topology controller would make of a Cluster and its class.
//!
//! `gather` reads a blueprint from the `view`. `variables`, `desired` and `patches` turn it into objects, with no
//! I/O but the calls to runtime extensions. `reconcile` compares those with what is live, and `summary` says what
//! that means for machines.

mod affected;
mod blueprint;
mod builtin;
mod desired;
mod fields;
mod gather;
mod gotemplate;
mod inline;
mod labels;
mod names;
mod patches;
mod reconcile;
mod runtime;
mod summary;
mod upgrade;
mod variables;
mod versions;
mod view;

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use self::blueprint::{Blueprint, Slot, Slots};
use self::fields::Dotted;
use self::reconcile::{Reconciler, SlotChange};
use self::runtime::{Extensions, Hook, LifecycleEvent};
use self::variables::Definitions;
use self::view::{Memo, NotYet, View};
use super::contract::Contract;
use crate::client::Client;
use crate::event::{self, Activity};
use crate::object::{Fields, ObjectId};
use crate::words::counted;

pub use runtime::Endpoints;
pub use view::{Fate, PlannedObject};

const CLUSTERS_AT_ONCE: usize = 16;
const MOST_FAILURES_SHOWN: usize = 10;

/// What the controller would do about one Cluster.
pub struct ClusterPlan {
    pub cluster: ObjectId,
    /// For people; the first names the Cluster.
    pub lines: Vec<String>,
    pub derived: Vec<Derived>,
    disrupts: bool,
}

/// An object that the controller would create (no `before`), change, or delete (no `after`).
pub struct Derived {
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub verified: bool,
}

/// Whether a step that holds `object` may change what a managed topology produces.
pub fn bears_on_topologies(object: &Value) -> bool {
    affected::is_managed_cluster(object) || affected::shapes_clusters(object)
}

/// Plans every Cluster that `step` bears on; those that would or might lose machines come first.
/// `earlier` has what the steps before it in the same dry run planned.
pub async fn plan(
    earlier: &[PlannedObject],
    step: &[PlannedObject],
    live: Option<&Client>,
    endpoints: &Endpoints,
) -> Result<Vec<ClusterPlan>> {
    let view = View::new(earlier.iter().chain(step), live);
    let clusters = affected::clusters(&view, step).await?;
    let _activity = Activity::start(format!(
        "planning the topology of {}",
        counted(clusters.len(), "Cluster")
    ));
    let planner = Planner {
        view: &view,
        extensions: Extensions::new(&view, endpoints),
        definitions: Memo::default(),
    };
    let results = stream::iter(&clusters)
        .map(|cluster| planner.cluster(cluster))
        .buffered(CLUSTERS_AT_ONCE);
    let results: Vec<_> = results.collect().await;

    let (mut plans, mut failures) = (Vec::new(), Vec::new());
    for (cluster, result) in clusters.iter().zip(results) {
        match result {
            Ok(plan) => plans.push(plan),
            Err(error) if error.is::<NotYet>() => {
                event::warn(format_args!(
                    "the topology of {} is not in this plan: {error:#}",
                    title(cluster)
                ));
                // Silence among the lines that lead the plan would read as "no machine is affected".
                let lines = vec![format!("{}: not planned, because {error}", title(cluster))];
                plans.push(ClusterPlan {
                    cluster: cluster.id(),
                    lines,
                    derived: Vec::new(),
                    disrupts: true,
                });
            }
            Err(error) => failures.push(format!("{}: {error:#}", title(cluster))),
        }
    }
    if !failures.is_empty() {
        let hidden = failures.split_off(failures.len().min(MOST_FAILURES_SHOWN));
        if !hidden.is_empty() {
            failures.push(format!("and {} more", hidden.len()));
        }
        bail!("{}", failures.join("\n"));
    }
    plans.sort_by_key(|plan| !plan.disrupts);
    Ok(plans)
}

fn title(cluster: &Value) -> String {
    format!("Cluster {}/{}", cluster.namespace(), cluster.name())
}

struct Planner<'a> {
    view: &'a View<'a>,
    extensions: Extensions<'a>,
    definitions: Memo<ObjectId, Rc<Definitions>>,
}

impl Planner<'_> {
    async fn cluster(&self, cluster: &Value) -> Result<ClusterPlan> {
        let core = self.view.core_version(cluster).await?;
        let planned = self.view.planned(&cluster.id());
        let stored = match planned {
            Some(_) => self
                .view
                .get_live("", &cluster.id())
                .await?
                .unwrap_or_default(),
            None => cluster.clone(),
        };
        let stored = versions::modernized(&stored);
        let is_deleted = planned.is_some_and(|planned| planned.fate == Fate::Deleted);
        let wanted = (!is_deleted).then(|| versions::modernized(cluster));
        let plan = gather::blueprint(self.view, core, wanted.as_ref(), &stored).await?;

        let (upgrade, desired) = if is_deleted {
            (None, vec![Slots::new(); plan.groups.len()])
        } else {
            (upgrade::of(&plan)?, self.desired(&plan, &stored).await?)
        };
        let steps = upgrade.as_ref().map_or(&[][..], |upgrade| &upgrade.steps);
        let first_step = match steps {
            [first, _, ..] => Some(first.as_str()),
            _ => None,
        };
        let reconciler = Reconciler {
            view: self.view,
            plan: &plan,
            first_step,
        };
        let groups = plan.groups.iter().zip(desired);
        let outcomes =
            try_join_all(groups.map(|(group, desired)| reconciler.group(group, desired))).await?;

        let verdicts: Vec<_> = plan
            .groups
            .iter()
            .zip(&outcomes)
            .filter_map(|(g, o)| summary::verdict(&plan, g, o))
            .collect();
        let disrupts = is_deleted || verdicts.iter().any(|verdict| verdict.disrupts);
        let mut notes: Vec<_> = verdicts.into_iter().map(|verdict| verdict.text).collect();
        if is_deleted && stored.is_null() {
            notes.push("is deleted with whatever machines it has".into());
        }
        notes.extend(
            upgrade
                .as_ref()
                .map(|upgrade| summary::staging(&plan, upgrade)),
        );
        let is_paused = cluster.at("spec.paused") == true
            || cluster.annotation("cluster.x-k8s.io/paused").is_some();
        if is_paused && !notes.is_empty() {
            notes.push("it is paused, so none of this happens before it is resumed".into());
        }
        let event = match &upgrade {
            _ if is_deleted && stored.is_null() => None,
            _ if is_deleted => Some(LifecycleEvent::Delete),
            Some(_) => Some(LifecycleEvent::Upgrade),
            None => stored
                .at("spec.controlPlaneRef")
                .is_null()
                .then_some(LifecycleEvent::Create),
        };
        if let Some(event) = event {
            let mut skipped = self
                .extensions
                .lifecycle_handlers(event, cluster.namespace())
                .await;
            let chooser = upgrade.and_then(|upgrade| upgrade.decided_by);
            skipped.extend(chooser.map(|handler| format!("GenerateUpgradePlan ({handler})")));
            if !skipped.is_empty() {
                notes.push(format!("skipped hooks: {}", skipped.join(", ")));
            }
        }

        let heading = format!(
            "{}:{}",
            title(cluster),
            if notes.is_empty() {
                " no machine is affected"
            } else {
                ""
            }
        );
        let lines = [heading]
            .into_iter()
            .chain(notes.iter().map(|note| format!("  {note}")))
            .collect();
        let linked = link(cluster, &plan, &outcomes);
        let derived = outcomes
            .into_iter()
            .flatten()
            .flat_map(split_rotation)
            .chain(linked)
            .collect();
        Ok(ClusterPlan {
            cluster: cluster.id(),
            lines,
            derived,
            disrupts,
        })
    }

    async fn desired(&self, plan: &Blueprint, stored: &Value) -> Result<Vec<Slots>> {
        let definitions = self
            .definitions
            .get(plan.class.id(), self.read_definitions(&plan.class))
            .await?;
        let variables = definitions.resolve(plan, stored)?;
        let compute = |group| desired::compute(plan, group).with_context(|| group.to_string());
        let mut desired = plan
            .groups
            .iter()
            .map(compute)
            .collect::<Result<Vec<_>>>()?;
        patches::Patcher::new(plan, &definitions, &variables, &desired)
            .run(&self.extensions, &mut desired)
            .await?;
        Ok(desired)
    }

    async fn read_definitions(&self, class: &Value) -> Result<Rc<Definitions>> {
        let mut definitions = Definitions::default();
        definitions.add(variables::INLINE, class.list_at("spec.variables"))?;
        for patch in class.list_at("spec.patches") {
            let name = patch.text_at("name");
            let asked = self.extensions.call(
                Hook::DiscoverVariables,
                &patch["external"],
                class.namespace(),
                || json!({}),
            );
            definitions.add(
                name,
                asked
                    .await
                    .with_context(|| format!("patch `{name}`"))?
                    .list_at("variables"),
            )?;
        }
        Ok(Rc::new(definitions))
    }
}

/// A rotation is two changes: a template is created, and the one before it deleted.
fn split_rotation(
    SlotChange {
        before,
        after,
        verified,
        ..
    }: SlotChange,
) -> Vec<Derived> {
    match (before, after) {
        (Some(old), Some(new)) if old.id() != new.id() => vec![
            Derived {
                before: None,
                after: Some(new),
                verified,
            },
            Derived {
                before: Some(old),
                after: None,
                verified: false,
            },
        ],
        (before, after) => vec![Derived {
            before,
            after,
            verified,
        }],
    }
}

/// What a new Cluster gains: labels, and references to its infrastructure cluster and control plane.
fn link(cluster: &Value, plan: &Blueprint, outcomes: &[Vec<SlotChange>]) -> Option<Derived> {
    let mut linked = cluster.clone();
    for (group, outcomes) in plan
        .groups
        .iter()
        .zip(outcomes)
        .filter(|(group, _)| !group.role.is_workers())
    {
        let created = outcomes
            .iter()
            .find(|outcome| outcome.slot == Slot::Main && outcome.before.is_none());
        if let Some(object) = created.and_then(|outcome| outcome.after.as_ref()) {
            let reference = Contract::of(cluster.api_version()).reference_to(object);
            linked.put(&group.reference_path(Slot::Main), reference);
            gather::claim(&mut linked);
        }
    }
    (linked != *cluster).then(|| Derived {
        before: Some(cluster.clone()),
        after: Some(linked),
        verified: false,
    })
}
