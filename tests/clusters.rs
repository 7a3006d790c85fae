//! Workload clusters: from a template, through upgrades and a move, to their deletion.

mod creating;
mod deleting;
mod pivoting;
mod relocating;
mod status;
mod templates;
mod upgrading;

use crate::support::*;
use serde_json::{Value, json};
use std::sync::{Arc, LazyLock};

/// A namespace of a management cluster, with stand-in controllers whose clusters are all the shared API server.
struct Site {
    management: Arc<Cluster>,
    namespace: String,
    stand_in: StandIn,
    mixin: Mixin,
}

/// The fields that a new cluster from the default template needs.
const NEW: &str = "kubernetesVersion: v1.33.1, workerMachineCount: 1, variables: {REGION: north}";

impl Site {
    fn new() -> Self {
        Self::under(Contract::V1Beta2)
    }

    fn under(contract: Contract) -> Self {
        fn start(contract: Contract) -> Arc<Cluster> {
            let cluster = Cluster::start();
            contract.install(&cluster);
            Arc::new(cluster)
        }
        static OLD: LazyLock<Arc<Cluster>> = LazyLock::new(|| start(Contract::V1Beta1));
        static CURRENT: LazyLock<Arc<Cluster>> = LazyLock::new(|| start(Contract::V1Beta2));
        let management = Arc::clone(if contract == Contract::V1Beta1 {
            &OLD
        } else {
            &CURRENT
        });
        let (namespace, mixin) = (management.namespace(), Mixin::on(&management));
        contract.write_repository(&mixin);
        let stand_in = StandIn::start(
            &management,
            contract,
            &namespace,
            &Cluster::shared().kubeconfig(),
        );
        Self {
            management,
            namespace,
            stand_in,
            mixin,
        }
    }

    /// A step in this namespace, with the repository.
    fn step(&self, fields: &str) -> String {
        format!(
            "{{description: Clusters, namespace: {}, repository: repository, {fields}}}",
            self.namespace
        )
    }

    #[track_caller]
    fn run(&self, action: &str, fields: &str) -> Outcome {
        self.mixin.step(action, self.step(fields))
    }

    /// Installs a cluster from the default template, and waits for it.
    #[track_caller]
    fn create(&self, name: &str) {
        self.run(
            "install",
            &format!("clusters: [{{name: {name}, {NEW}}}], waitFor: ready"),
        )
        .success();
    }

    /// The objects of the cluster `prod` from the default template, as YAML.
    #[track_caller]
    fn render(&self, fields: &str) -> String {
        let step = self.step(&format!(
            "clusters: [{{name: prod, provider: infrastructure-stand-in, {fields}}}]"
        ));
        self.mixin
            .run(&["render"], payload("install", &[&step]))
            .success()
            .stdout
    }

    fn get(&self, object: &str) -> Option<Value> {
        self.management.get(object, &self.namespace)
    }

    #[track_caller]
    fn spec(&self, object: &str) -> Value {
        self.get(object)
            .unwrap_or_else(|| panic!("there is no {object}"))["spec"]
            .take()
    }

    #[track_caller]
    fn patch(&self, object: &str, patch: Value) {
        self.management
            .patch(&self.management.path(object, &self.namespace), &patch)
            .success();
    }

    /// The Kubernetes version of each of a cluster's Machines.
    fn versions(&self, cluster: &str) -> Vec<Value> {
        self.stand_in
            .machines(cluster)
            .iter()
            .map(|machine| machine["spec"]["version"].clone())
            .collect()
    }

    /// Runs a step that must write nothing.
    #[track_caller]
    fn run_idle(&self, action: &str, fields: &str) -> Outcome {
        let mark = self.management.mark();
        let outcome = self.run(action, fields);
        assert_eq!(mark.writes_in(&self.namespace), [], "{}", outcome.stderr);
        outcome
    }
}
