//! The local cluster, and clusters that manage themselves.

mod campaign;
mod estate;
mod interrupted;
mod leaving;
mod local;
mod operated;
mod settings;
mod stages;
mod tutorial;

use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::sync::Arc;
use std::time::Duration;

const CLUSTERS: &str = "clusters.cluster.x-k8s.io";
const PROD: &str = "clusters.cluster.x-k8s.io/prod";
const MACHINES: &str = "machines.cluster.x-k8s.io";
const NETWORK: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: cni, namespace: kube-system}}";
const STAND_IN_PROVIDERS: &str =
    "[cluster-api, bootstrap-none, control-plane-none, infrastructure-stand-in]";
/// The one step, for the real managers.
const IN_MEMORY: &str = "
    description: Prod
    namespace: clusters
    repository: repository
    providers: [infrastructure-docker]
    clusters:
      - name: prod
        flavor: in-memory
        kubernetesVersion: v1.34.3
        workerMachineCount: 1
        manifests: [cni.yaml]
        selfManaged: {kubeConfig: prod.conf}
    timeout: 10m
";
const PATIENCE: Duration = Duration::from_secs(900);

/// The one step, for the stand-in providers.
fn step(workers: usize, more: &str) -> String {
    format!(
        "{{description: Prod, namespace: clusters, repository: repository, \
         providers: {STAND_IN_PROVIDERS}, variables: {{REGION: north}}, \
         clusters: [{{name: prod, kubernetesVersion: v1.34.3, workerMachineCount: {workers}, \
         manifests: [cni.yaml], selfManaged: {{kubeConfig: prod.conf}}}}], {more}}}"
    )
}

fn with_files(mixin: Mixin) -> Mixin {
    Contract::V1Beta2.write_repository(&mixin);
    mixin.write("cni.yaml", NETWORK);
    mixin
}

#[track_caller]
fn plan(mixin: &Mixin, action: &str, step: &str) -> Outcome {
    mixin.run(&["plan"], payload(action, &[step]))
}

fn stages_in(outcome: &Outcome) -> Vec<&str> {
    let lines = outcome.stderr.lines();
    lines
        .filter_map(|line| Some(line.split_once("stage: ")?.1))
        .collect()
}
