//! A stand-in for Cluster API's controllers, on one namespace of a real API server.
//!
//! It keeps finalizers, owner references, Machines and status as they do, heeds `spec.paused`, and rolls out one
//! Machine at a time. Every cluster's kubeconfig leads to one other real API server.

use super::{Cluster, Contract, unique};
use base64::prelude::*;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

const FINALIZER: &str = "cluster.cluster.x-k8s.io";
const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
const PAUSE: Duration = Duration::from_millis(150);

/// The controllers end with this value.
pub struct StandIn {
    controllers: Arc<Controllers>,
    thread: Option<JoinHandle<()>>,
}

struct Controllers {
    management: Arc<Cluster>,
    contract: Contract,
    namespace: String,
    kubeconfig: Vec<u8>,
    turn: Mutex<()>,
    destroyed: Mutex<Vec<String>>,
    is_stopped: AtomicBool,
}

impl StandIn {
    /// The kinds may come later. `kubeconfig` is the file that the clusters' Secrets are to hold.
    pub fn start(
        management: &Arc<Cluster>,
        contract: Contract,
        namespace: &str,
        kubeconfig: &Path,
    ) -> Self {
        let controllers = Arc::new(Controllers {
            management: management.clone(),
            contract,
            namespace: namespace.into(),
            kubeconfig: std::fs::read(kubeconfig).unwrap(),
            turn: Mutex::default(),
            destroyed: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        });
        let own = controllers.clone();
        let thread = std::thread::spawn(move || {
            while !own.is_stopped.load(Ordering::Relaxed) {
                let turn = own.turn.lock();
                own.list("Cluster")
                    .iter()
                    .for_each(|cluster| own.reconcile(cluster));
                drop(turn);
                std::thread::sleep(PAUSE);
            }
        });
        Self {
            controllers,
            thread: Some(thread),
        }
    }

    /// The controllers do nothing while this is held.
    pub fn hold(&self) -> MutexGuard<'_, ()> {
        self.controllers.turn.lock().unwrap()
    }

    /// A cluster's Machines, by name.
    pub fn machines(&self, cluster: &str) -> Vec<Value> {
        self.controllers.members("Machine", cluster)
    }

    /// The names of the Machines whose servers these controllers have torn down.
    pub fn destroyed(&self) -> Vec<String> {
        self.controllers.destroyed.lock().unwrap().clone()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.controllers.is_stopped.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A write that is refused is simply made again in the next round.
impl Controllers {
    fn reconcile(&self, cluster: &Value) {
        if cluster["spec"]["paused"] == true {
            return;
        } else if !cluster["metadata"]["deletionTimestamp"].is_null() {
            return self.tear_down(cluster);
        }
        self.ensure(
            cluster,
            "",
            json!({"metadata": {"finalizers": [FINALIZER]}}),
        );
        if cluster["spec"]["topology"].is_object() {
            self.expand_topology(cluster);
        }
        let Some(plane) = self.referent(&cluster["spec"]["controlPlaneRef"]) else {
            return;
        };
        let workers = self.members("MachineDeployment", name(cluster));
        let templates = workers
            .iter()
            .map(|workers| &workers["spec"]["template"]["spec"]["infrastructureRef"]);
        let referents = templates
            .chain([&cluster["spec"]["infrastructureRef"]])
            .filter_map(|it| self.referent(it));
        for part in referents.chain(workers.clone()).chain([plane.clone()]) {
            self.ensure(
                &part,
                "",
                json!({"metadata": {"ownerReferences": [owner(cluster)]}}),
            );
        }
        if let Some(infrastructure) = self.referent(&cluster["spec"]["infrastructureRef"]) {
            self.ensure(
                &infrastructure,
                "/status",
                json!({"status": {"ready": true}}),
            );
        }
        for set in self.list("ClusterResourceSet") {
            for add_on in set["spec"]["resources"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| self.referent(it))
            {
                self.ensure(
                    &add_on,
                    "",
                    json!({"metadata": {"ownerReferences": [owner(&set)]}}),
                );
            }
        }
        let secret = json!({"type": "cluster.x-k8s.io/secret", "data": {"value": BASE64_STANDARD.encode(&self.kubeconfig)}});
        self.make(
            "Secret",
            &format!("{}-kubeconfig", name(cluster)),
            cluster,
            &plane,
            secret,
        );

        // As with the real controllers, a cluster stays available while its machines are replaced.
        workers
            .iter()
            .chain([&plane])
            .for_each(|group| self.roll_out(cluster, group));
        let is_up = plane["status"]["readyReplicas"].as_u64() > Some(0);
        let (overall, mut status) = match self.contract {
            Contract::V1Beta1 => (
                "Ready",
                json!({"infrastructureReady": true, "controlPlaneReady": is_up}),
            ),
            Contract::V1Beta2 => {
                let done =
                    json!({"infrastructureProvisioned": true, "controlPlaneInitialized": is_up});
                ("Available", json!({"initialization": done}))
            }
        };
        let condition =
            |name: &str| json!({"type": name, "status": if is_up { "True" } else { "False" }});
        status["conditions"] = json!([condition(overall), condition("ControlPlaneInitialized")]);
        status["observedGeneration"] = cluster["metadata"]["generation"].clone();
        self.ensure(cluster, "/status", json!({"status": status}));
    }

    fn expand_topology(&self, cluster: &Value) {
        let topology = &cluster["spec"]["topology"];
        let spec = json!({"replicas": topology["controlPlane"]["replicas"], "version": topology["version"]});
        self.make(
            "StandInControlPlane",
            name(cluster),
            cluster,
            cluster,
            json!({"spec": spec}),
        );
        let reference = self
            .contract
            .reference("StandInControlPlane", name(cluster));
        self.ensure(cluster, "", json!({"spec": {"controlPlaneRef": reference}}));
        for entry in topology["workers"]["machineDeployments"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let mut workers = json!({
                "metadata": {"labels": {"topology.cluster.x-k8s.io/deployment-name": entry["name"]}},
                "spec": {"clusterName": name(cluster), "template": {"spec": {"version": topology["version"]}}},
            });
            if entry["replicas"].is_number() {
                workers["spec"]["replicas"] = entry["replicas"].clone();
            }
            let name = format!("{}-{}", name(cluster), entry["name"].as_str().unwrap());
            self.make("MachineDeployment", &name, cluster, cluster, workers);
        }
    }

    fn roll_out(&self, cluster: &Value, group: &Value) {
        let spec = &group["spec"];
        let version = spec
            .get("version")
            .unwrap_or(&spec["template"]["spec"]["version"]);
        let wanted = spec["replicas"].as_u64().unwrap_or(1) as usize;
        let mut machines = self.members("Machine", name(cluster));
        machines.retain(|machine| {
            machine["metadata"]["ownerReferences"][0]["uid"] == group["metadata"]["uid"]
        });
        machines.sort_by_key(|machine| machine["spec"]["version"] == *version);
        let current = machines
            .iter()
            .filter(|machine| machine["spec"]["version"] == *version)
            .count();
        let ready = machines
            .iter()
            .filter(|machine| machine["status"]["nodeRef"].is_object())
            .count();
        for machine in &machines {
            self.ensure(
                machine,
                "/status",
                json!({"status": {
                    "phase": "Running", "nodeRef": {"name": name(machine)},
                    "conditions": [{"type": "Ready", "status": "True"}],
                }}),
            );
        }
        if current < wanted {
            let machine = unique(name(group));
            let spec = json!({"clusterName": name(cluster), "version": version, "providerID": format!("stand-in://{machine}")});
            self.make(
                "Machine",
                &machine,
                cluster,
                group,
                json!({"metadata": {"finalizers": [FINALIZER]}, "spec": spec}),
            );
        } else if machines.len() > wanted {
            self.destroy(&machines[0]);
        }
        let updated = if self.contract == Contract::V1Beta1 {
            "updatedReplicas"
        } else {
            "upToDateReplicas"
        };
        let generation = &group["metadata"]["generation"];
        let status = json!({"observedGeneration": generation, "replicas": machines.len(), "readyReplicas": ready, updated: current});
        self.ensure(group, "/status", json!({"status": status}));
    }

    fn tear_down(&self, cluster: &Value) {
        if let Some(machine) = self.members("Machine", name(cluster)).first() {
            return self.destroy(machine);
        }
        let parts = ["controlPlaneRef", "infrastructureRef"]
            .map(|field| self.referent(&cluster["spec"][field]));
        let secret = self.get("Secret", &format!("{}-kubeconfig", name(cluster)));
        for part in parts
            .into_iter()
            .flatten()
            .chain(secret)
            .chain(self.members("MachineDeployment", name(cluster)))
        {
            self.management.delete(&self.path(&part));
        }
        self.management.patch(
            &self.path(cluster),
            &json!({"metadata": {"finalizers": null}}),
        );
    }

    fn destroy(&self, machine: &Value) {
        self.destroyed.lock().unwrap().push(name(machine).into());
        self.management.patch(
            &self.path(machine),
            &json!({"metadata": {"finalizers": null}}),
        );
        self.management.delete(&self.path(machine));
    }

    /// Creates an object with these fields, or gives them to the one that exists.
    fn make(&self, kind: &str, name: &str, cluster: &Value, parent: &Value, fields: Value) {
        if let Some(live) = self.get(kind, name) {
            return self.ensure(&live, "", fields);
        }
        let labels = json!({CLUSTER_NAME: cluster["metadata"]["name"]});
        let metadata = json!({"name": name, "labels": labels, "ownerReferences": [owner(parent)]});
        let mut object = json!({"apiVersion": self.contract.api_version(kind), "kind": kind, "metadata": metadata});
        json_patch::merge(&mut object, &fields);
        self.management
            .post(&self.contract.collection(kind, &self.namespace), &object);
    }

    fn ensure(&self, live: &Value, subresource: &str, mut patch: Value) {
        let mut patched = live.clone();
        json_patch::merge(&mut patched, &patch);
        if patched != *live {
            patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            self.management
                .patch(&(self.path(live) + subresource), &patch);
        }
    }

    fn path(&self, object: &Value) -> String {
        format!(
            "{}/{}",
            self.contract
                .collection(object["kind"].as_str().unwrap(), &self.namespace),
            name(object)
        )
    }

    fn fetch(&self, path: &str) -> Option<Value> {
        let reply = self
            .management
            .request("GET", path, "application/json", &Value::Null);
        (reply.status == 200).then_some(reply.body)
    }

    fn get(&self, kind: &str, name: &str) -> Option<Value> {
        self.fetch(&format!(
            "{}/{name}",
            self.contract.collection(kind, &self.namespace)
        ))
    }

    fn referent(&self, reference: &Value) -> Option<Value> {
        self.get(reference["kind"].as_str()?, reference["name"].as_str()?)
    }

    fn list(&self, kind: &str) -> Vec<Value> {
        let list = self.fetch(&self.contract.collection(kind, &self.namespace));
        list.and_then(|list| list["items"].as_array().cloned())
            .unwrap_or_default()
    }

    fn members(&self, kind: &str, cluster: &str) -> Vec<Value> {
        self.list(kind)
            .into_iter()
            .filter(|member| member["spec"]["clusterName"] == cluster)
            .collect()
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn owner(object: &Value) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": name(object), "uid": object["metadata"]["uid"]})
}
