//! Waiting for a cluster. A Cluster's status lags behind a change to its parts, so these are looked at too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;

use super::readiness::{self, is_same_version};
use crate::capi::api::CLUSTER_NAME_LABEL;
use crate::client::Client;
use crate::engine::{Readiness, ReadyRule, by_rule, one_line};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::object::references::Reference;
use crate::object::{Fields, ObjectId};
use crate::retry;
use crate::settings::Timeout;
use crate::words::counted;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const DEPLOYMENT_LABEL: &str = "cluster.x-k8s.io/deployment-name";
/// Each list of a topology's workers, with the label that names an entry on the object made from it.
const TOPOLOGY_WORKERS: [(&str, &str); 2] = [
    (
        "/workers/machineDeployments",
        "topology.cluster.x-k8s.io/deployment-name",
    ),
    (
        "/workers/machinePools",
        "topology.cluster.x-k8s.io/pool-name",
    ),
];

/// Waits until the cluster is ready and no rollout is under way, with a line for each sign of progress.
pub async fn wait_ready(
    management: &Client,
    id: &ObjectId,
    ready_when: &[ReadyRule],
    timeout: Timeout,
) -> Result<()> {
    let mut shown = String::new();
    poll(id, "ready", timeout, async || {
        let Some(cluster) = super::read(management, id).await? else {
            return Ok(Readiness::Failed("it no longer exists".into()));
        };
        if let Some(rule) = ready_when.iter().find(|rule| rule.covers(&cluster)) {
            return by_rule(rule, &cluster);
        }
        let parts = ClusterParts::read(management, cluster).await?;
        let progress = parts.progress();
        if progress != shown {
            event::note(format_args!("{}: {progress}", id.qualified()));
            shown = progress;
        }
        Ok(parts.readiness())
    })
    .await
}

/// Asks `judge` ever less often until it is content. `goal` completes "waiting to be …".
pub(super) async fn poll(
    id: &ObjectId,
    goal: &str,
    timeout: Timeout,
    mut judge: impl AsyncFnMut() -> Result<Readiness>,
) -> Result<()> {
    let cluster = id.qualified();
    let mut told = BTreeSet::new();
    let _activity = Activity::start(format_args!("waiting for {cluster} to be {goal}"));
    let check = async || match judge().await? {
        Readiness::Ready | Readiness::Unknown => Ok(ControlFlow::Break(())),
        Readiness::Failed(reason) => bail!("{cluster} will not be {goal}: {reason}"),
        Readiness::Waiting(reason) => {
            // Cluster API's messages are lists of several lines.
            let reason = one_line(&reason);
            if told.insert(reason.clone()) {
                event::note(format_args!(
                    "waiting for {cluster} to be {goal} ({reason})"
                ));
            }
            Ok(ControlFlow::Continue(reason))
        }
    };
    let pauses = retry::backoff(FIRST_PAUSE, LONGEST_PAUSE).with_factor(1.5);
    retry::poll_until(timeout.start(), pauses, check)
        .await?
        .map_err(|reason| {
            let message = format!("timed out after {timeout}: {cluster} is not {goal}: {reason}");
            Problem::new(message)
                .hint("`timeout` sets how long to wait")
                .into()
        })
}

/// A Cluster with the objects that make up its machines.
pub struct ClusterParts {
    pub cluster: Value,
    pub control_plane: Option<Value>,
    /// Its MachineDeployments and MachinePools.
    pub workers: Vec<Value>,
    pub machines: Vec<Value>,
    pub machine_sets: Vec<Value>,
}

impl ClusterParts {
    pub async fn read(management: &Client, cluster: Value) -> Result<Self> {
        let control_plane = async {
            match Reference::at(&cluster, "/spec/controlPlaneRef").and_then(|it| it.id()) {
                Some(id) => super::read(management, &id).await,
                None => Ok(None),
            }
        };
        // They only close a short gap, so an account need not be able to list them.
        let machine_sets = async {
            let selector = format!("{CLUSTER_NAME_LABEL}={}", cluster.name());
            let listed =
                super::list(management, "MachineSet", cluster.namespace(), &selector).await;
            Ok(listed.unwrap_or_default())
        };
        let (control_plane, machine_sets, mut workers, machines) = futures::try_join!(
            control_plane,
            machine_sets,
            super::workers(management, cluster.namespace()),
            super::machines(management, &cluster)
        )?;
        workers.retain(|workers| workers["spec"]["clusterName"] == cluster.name());
        Ok(Self {
            cluster,
            control_plane,
            workers,
            machines,
            machine_sets,
        })
    }

    pub fn readiness(&self) -> Readiness {
        let of_part = |part: &Value| match readiness::verdict(part) {
            Some(Readiness::Waiting(reason)) => {
                Readiness::Waiting(format!("{}: {reason}", part.id()))
            }
            Some(Readiness::Failed(reason)) => {
                Readiness::Failed(format!("{}: {reason}", part.id()))
            }
            _ => Readiness::Ready,
        };
        let parts = self.control_plane.iter().chain(&self.workers).map(of_part);
        let [lag, old] = [
            self.lag_behind_topology(),
            self.old_worker().or_else(|| self.old_set()),
        ]
        .map(|reason| reason.map(Readiness::Waiting));
        let verdicts = readiness::verdict(&self.cluster)
            .into_iter()
            .chain(lag)
            .chain(parts)
            .chain(old);
        let urgency = |verdict: &Readiness| {
            (
                *verdict == Readiness::Ready,
                matches!(verdict, Readiness::Waiting(_)),
            )
        };
        verdicts.min_by_key(urgency).unwrap_or(Readiness::Ready)
    }

    /// Under v1beta1, nothing else tells that the topology controller has yet to act on a change.
    fn lag_behind_topology(&self) -> Option<String> {
        let topology = self.cluster.pointer("/spec/topology")?;
        let follows = |part: &Value, entry: &Value, version: &str| {
            let has_count =
                entry["replicas"].is_null() || entry["replicas"] == part["spec"]["replicas"];
            has_count
                && (part.text(version).is_empty()
                    || is_same_version(part.text(version), topology.text("/version")))
        };
        if !follows(
            self.control_plane.as_ref()?,
            &topology["controlPlane"],
            "/spec/version",
        ) {
            return Some("the control plane does not follow the topology yet".into());
        }
        TOPOLOGY_WORKERS.into_iter().find_map(|(list, label)| {
            let behind = topology.items(list).iter().find(|entry| {
                let made = self
                    .workers
                    .iter()
                    .find(|workers| workers.label(label) == Some(entry.text("/name")));
                made.is_none_or(|made| !follows(made, entry, "/spec/template/spec/version"))
            });
            Some(format!(
                "the workers `{}` do not follow the topology yet",
                behind?.text("/name")
            ))
        })
    }

    /// A MachineDeployment counts its machines by their conditions, which another controller updates later.
    fn old_worker(&self) -> Option<String> {
        self.machines.iter().find_map(|machine| {
            let name = machine.label(DEPLOYMENT_LABEL)?;
            let group = self
                .workers
                .iter()
                .find(|it| it.kind() == "MachineDeployment" && it.name() == name)?;
            let (has, wanted) = (
                machine.text("/spec/version"),
                group.text("/spec/template/spec/version"),
            );
            let is_old = !has.is_empty() && !wanted.is_empty() && !is_same_version(has, wanted);
            is_old.then(|| format!("{} runs {has}, not yet {wanted}", machine.id()))
        })
    }

    /// As [`Self::old_worker`], for a change of template.
    fn old_set(&self) -> Option<String> {
        const TEMPLATES: [&str; 2] = [
            "/spec/template/spec/infrastructureRef/name",
            "/spec/template/spec/bootstrap/configRef/name",
        ];
        self.machine_sets.iter().find_map(|set| {
            let name = set.label(DEPLOYMENT_LABEL)?;
            let group = self
                .workers
                .iter()
                .find(|it| it.kind() == "MachineDeployment" && it.name() == name)?;
            let is_old = TEMPLATES.iter().any(|at| set.text(at) != group.text(at));
            let left = set["status"]["replicas"].as_u64().unwrap_or(0) as usize;
            (is_old && left > 0).then(|| {
                format!(
                    "{} has {} of an old template",
                    group.id(),
                    counted(left, "machine")
                )
            })
        })
    }

    /// Such as `, 2/5 up to date`, while some are not.
    fn up_to_date(&self) -> String {
        let (mut current, mut all) = (0_i64, 0_i64);
        for part in self.control_plane.iter().chain(&self.workers) {
            let count = |field: &str| part["status"][field].as_i64();
            let machines = count("replicas").unwrap_or(0);
            all = all.saturating_add(machines);
            current = current.saturating_add(
                count("upToDateReplicas")
                    .or(count("updatedReplicas"))
                    .unwrap_or(machines),
            );
        }
        if current < all {
            format!(", {current}/{all} up to date")
        } else {
            String::new()
        }
    }

    /// Such as `control plane 1/3 ready, workers 0/2 ready, machines 1 Running, 4 Provisioning`.
    fn progress(&self) -> String {
        let ready = |parts: &[Value]| {
            let sum = |pointer: &str| {
                parts
                    .iter()
                    .filter_map(|part| part.pointer(pointer)?.as_i64())
                    .sum::<i64>()
            };
            format!(
                "{}/{} ready",
                sum("/status/readyReplicas"),
                sum("/spec/replicas")
            )
        };
        let control_plane = match &self.control_plane {
            Some(plane) if plane["spec"]["replicas"].is_number() => {
                ready(self.control_plane.as_slice())
            }
            Some(plane) if readiness::verdict(plane) == Some(Readiness::Ready) => "ready".into(),
            Some(_) => "not ready".into(),
            None => "not found".into(),
        };
        let mut phases: BTreeMap<&str, usize> = BTreeMap::new();
        for machine in &self.machines {
            *phases
                .entry(machine["status"]["phase"].as_str().unwrap_or("Pending"))
                .or_default() += 1;
        }
        let phases: Vec<String> = phases
            .iter()
            .map(|(phase, count)| format!("{count} {phase}"))
            .collect();
        let machines = if phases.is_empty() {
            String::new()
        } else {
            format!(", machines {}", phases.join(", "))
        };
        format!(
            "control plane {control_plane}, workers {}{machines}{}",
            ready(&self.workers),
            self.up_to_date()
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn progress_counts_the_machines_that_are_up_to_date_under_either_contract() {
        let group = |counter: &str, current: u32| json!({"spec": {"replicas": 3}, "status": {"replicas": 3, "readyReplicas": 3, counter: current}});
        let progress = |current| {
            let parts = ClusterParts {
                cluster: Value::Null,
                control_plane: Some(group("upToDateReplicas", 3)),
                workers: vec![group("updatedReplicas", current)],
                machines: Vec::new(),
                machine_sets: Vec::new(),
            };
            parts.progress()
        };
        assert_eq!(
            progress(1),
            "control plane 3/3 ready, workers 3/3 ready, 4/6 up to date"
        );
        assert_eq!(progress(3), "control plane 3/3 ready, workers 3/3 ready");
    }
}
