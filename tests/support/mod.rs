//! What the tests share. `tests/README.md` gives the tour.

mod audit;
mod cluster;
mod components;
mod controllers;
mod docker;
mod fault_proxy;
mod in_memory;
mod mixin;
mod network;
mod operator;
mod outcome;
mod peers;
mod proofs;
mod requests;
mod response;
mod samples;
mod server;
mod stand_in;
mod stand_in_kinds;
mod text;
mod tls;
mod tools;
mod tools_proofs;
mod tutorial;
mod waiting;
mod wire;

pub use audit::Write;
pub use cluster::{Cluster, kubeconfig_text};
pub use controllers::{Controllers, Manager};
pub use docker::{BUNDLE_CONTAINER, StandInDocker};
pub use fault_proxy::{Fault, FaultProxy};
pub use in_memory::{InMemoryCluster, clusterctl};
pub use mixin::{Mixin, payload};
pub use network::in_private_network;
pub use operator::{OperatorPod, operator_components};
pub use outcome::{Outcome, Running};
pub use peers::{peer, shared_data, skipped};
pub use response::Response;
pub use rustix::process::Signal;
pub use samples::{
    Site, Widgets, changed, comparable, config_map, deployment, merged_deployment, object,
    roll_out_deployments,
};
pub use server::{ClosedPort, Server};
pub use stand_in::StandIn;
pub use stand_in_kinds::Contract;
pub use text::{dedent, unique, yaml};
pub use tls::{Identity, authority_pem};
pub use tools::{KUBECTL_VERSIONS, SERVER_VERSION, kubectl_path, project_path};
pub use tutorial::Tutorial;
pub use waiting::{PATIENCE, eventually, eventually_some};
pub use wire::Request;
