//! The shell and the mount.

mod browsing;
mod drafts;
mod mounting;
mod prompting;
mod real_managers;
mod terminal;

use crate::support::*;
use serde_json::{Value, json};
use std::sync::{Arc, LazyLock};

const PASSWORD: &str = "opensesame-42";
const PROD: &str = "{name: prod, kubernetesVersion: v1.33.1, workerMachineCount: 1, variables: {REGION: north, PASSWORD: opensesame-42}}";
const WORKERS: &str = "machinedeployments.cluster.x-k8s.io/prod-md-0";

/// A user whose context has a namespace of its own in a management cluster, with stand-in controllers.
struct Desk {
    management: Arc<Cluster>,
    namespace: String,
    mixin: Mixin,
    stand_in: StandIn,
}

impl Desk {
    fn new() -> Self {
        static MANAGEMENT: LazyLock<Arc<Cluster>> = LazyLock::new(|| {
            let cluster = Cluster::start();
            Contract::V1Beta2.install(&cluster);
            Arc::new(cluster)
        });
        let (management, namespace) = (MANAGEMENT.clone(), MANAGEMENT.namespace());
        let mixin = Mixin::offline()
            .kubeconfig(management.kubeconfig_with_token(&management.token(), &namespace));
        Contract::V1Beta2.write_repository(&mixin);
        let stand_in = StandIn::start(
            &management,
            Contract::V1Beta2,
            &namespace,
            &Cluster::shared().kubeconfig(),
        );
        mixin.script("editor", r#"exec sed -i -f "$PWD/edits" "$1""#);
        Self {
            management,
            namespace,
            mixin: mixin.env("EDITOR", "editor"),
            stand_in,
        }
    }

    /// With the cluster `prod`, which a bundle has made and which is ready.
    fn with_prod() -> Self {
        let desk = Self::new();
        desk.step("install", &format!("clusters: [{PROD}], waitFor: ready"))
            .success();
        desk
    }

    #[track_caller]
    fn step(&self, action: &str, fields: &str) -> Outcome {
        self.mixin
            .step(action, format!("{{repository: repository, {fields}}}"))
    }

    /// Runs commands in the provider's folder.
    #[track_caller]
    fn run(&self, commands: &str) -> Outcome {
        let commands = format!("cd stand-in; {commands}");
        self.mixin
            .run(&["shell", "--repository=repository", "-c", &commands], "")
    }

    /// From now on, the editor makes the changes of this script for sed.
    fn editing(&self, script: &str) -> &Self {
        self.mixin.write_bytes("edits", script);
        self
    }

    fn get(&self, object: &str) -> Option<Value> {
        self.management.get(object, &self.namespace)
    }

    fn workers(&self) -> Value {
        self.get(WORKERS).unwrap()["spec"]["replicas"].take()
    }

    /// As someone else would.
    fn scale(&self, replicas: u32) {
        let path = self.management.path(WORKERS, &self.namespace);
        self.management
            .patch(&path, &json!({"spec": {"replicas": replicas}}))
            .success();
    }

    /// A Cluster that no template made.
    fn create_bare(&self, name: &str) {
        self.management.create(&json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster",
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": {"paused": true, "topology": {"classRef": {"name": "theirs"}, "version": "v1.32.5", "controlPlane": {"replicas": 3}}},
        }));
    }
}

fn set_workers(count: u32) -> String {
    format!("s/^workerMachineCount.*/workerMachineCount: {count}/")
}
