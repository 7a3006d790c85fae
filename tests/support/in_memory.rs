//! Workload clusters of the Docker provider's in-memory backend, made by the real clusterctl.

use super::{Cluster, Mixin, SERVER_VERSION, eventually, kubectl_path, network, peer, shared_data};
use base64::prelude::*;
use regex::Regex;
use serde_json::Value;

/// The real clusterctl in a sandbox, as the admin of `cluster`. None means that the test is skipped.
pub fn clusterctl(cluster: &Cluster) -> Option<Mixin> {
    assert!(
        network::is_private(),
        "clusterctl turns to GitHub by default: use `in_private_network`"
    );
    Some(
        Mixin::on(cluster)
            .program(peer("clusterctl")?)
            .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true"),
    )
}

pub struct InMemoryCluster {
    pub namespace: String,
    pub name: String,
    machines: usize,
}

impl InMemoryCluster {
    /// Applies the ClusterClass `in-memory`, without its pretended start-up times.
    pub fn apply_class(management: &Cluster, namespace: &str) -> Option<()> {
        let class = std::fs::read_to_string(template("clusterclass-in-memory.yaml")?).unwrap();
        let delay = Regex::new(r#"startupDuration: "\w+""#).unwrap();
        management.apply_in(
            namespace,
            &delay.replace_all(&class, r#"startupDuration: "0s""#),
        );
        Some(())
    }

    /// Applies the class, and a Cluster with one control plane Machine and `workers` more. It does not wait.
    pub fn create(
        management: &Cluster,
        namespace: &str,
        name: &str,
        workers: usize,
    ) -> Option<Self> {
        Self::apply_class(management, namespace)?;
        let arguments = [
            ["generate", "cluster"],
            [name, "--control-plane-machine-count=1"],
            ["--worker-machine-count", &workers.to_string()],
            ["--kubernetes-version", &format!("v{SERVER_VERSION}")],
            ["--target-namespace", namespace],
            ["--from", &template("cluster-template-in-memory.yaml")?],
        ];
        management.apply(
            &clusterctl(management)?
                .run(arguments.as_flattened(), "")
                .success()
                .stdout,
        );
        Some(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            machines: 1 + workers,
        })
    }

    pub fn machines(&self, management: &Cluster) -> Vec<Value> {
        let machines = management.list("machines.cluster.x-k8s.io", &self.namespace);
        machines
            .into_iter()
            .filter(|machine| machine["spec"]["clusterName"] == *self.name)
            .collect()
    }

    /// Waits for all that `clusterctl move` asks of a cluster.
    pub fn wait_until_provisioned(&self, management: &Cluster) {
        eventually("every Machine has a Node", || {
            let has_node = |machine: &&Value| machine["status"]["nodeRef"].is_object();
            self.machines(management).iter().filter(has_node).count() == self.machines
        });
        eventually("the control plane is initialized", || {
            let cluster = management
                .get(
                    &format!("clusters.cluster.x-k8s.io/{}", self.name),
                    &self.namespace,
                )
                .unwrap();
            let mut conditions = cluster["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten();
            conditions.any(|condition| {
                condition["type"] == "ControlPlaneInitialized" && condition["status"] == "True"
            })
        });
    }

    /// The names of the Nodes, asked of the workload cluster itself with the kubeconfig that `management` holds.
    /// None while it does not answer.
    pub fn nodes(&self, management: &Cluster) -> Option<Vec<String>> {
        let secret =
            management.get(&format!("secret/{}-kubeconfig", self.name), &self.namespace)?;
        let kubectl = Mixin::offline().program(kubectl_path(SERVER_VERSION));
        kubectl.write_bytes(
            "kubeconfig",
            BASE64_STANDARD
                .decode(secret["data"]["value"].as_str()?)
                .unwrap(),
        );
        let answer = kubectl.run(
            &["--kubeconfig=kubeconfig", "get", "--raw=/api/v1/nodes"],
            "",
        );
        let list: Value = serde_json::from_str(&answer.stdout).ok()?;
        let names = list["items"]
            .as_array()?
            .iter()
            .filter_map(|node| node["metadata"]["name"].as_str());
        let mut names: Vec<_> = names.map(String::from).collect();
        names.sort();
        Some(names)
    }
}

fn template(file: &str) -> Option<String> {
    Some(
        shared_data()?
            .join("providers/infrastructure-docker/v1.14.0")
            .join(file)
            .display()
            .to_string(),
    )
}
