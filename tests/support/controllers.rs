//! The real Cluster API managers, as processes that serve a `Cluster`.

use super::components::{self, Release};
use super::{Cluster, Identity, Mixin, Running, eventually, network, peer, shared_data};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Manager {
    Core,
    Bootstrap,
    ControlPlane,
    /// For its in-memory backend. It has fixed ports, so a network has room for one.
    Docker,
    TestExtension,
}

impl Manager {
    /// What it takes to bring up an in-memory cluster.
    pub const PROVIDERS: [Self; 4] = [
        Self::Core,
        Self::Bootstrap,
        Self::ControlPlane,
        Self::Docker,
    ];

    fn program(self) -> &'static str {
        match self {
            Self::Core => "capi-core",
            Self::Bootstrap => "capi-bootstrap",
            Self::ControlPlane => "capi-control-plane",
            Self::Docker => "capi-docker",
            Self::TestExtension => "capi-test-extension",
        }
    }

    fn release(self) -> Option<Release> {
        let (label, file, name, kind) = match self {
            Self::Core => (
                "cluster-api",
                "core-components.yaml",
                "cluster-api",
                "CoreProvider",
            ),
            Self::Bootstrap => (
                "bootstrap-kubeadm",
                "bootstrap-components.yaml",
                "kubeadm",
                "BootstrapProvider",
            ),
            Self::ControlPlane => (
                "control-plane-kubeadm",
                "control-plane-components.yaml",
                "kubeadm",
                "ControlPlaneProvider",
            ),
            Self::Docker => (
                "infrastructure-docker",
                "infrastructure-components-development.yaml",
                "docker",
                "InfrastructureProvider",
            ),
            Self::TestExtension => return None,
        };
        Some(Release {
            label,
            file,
            name,
            kind,
        })
    }

    fn feature_gates(self) -> &'static str {
        match self {
            Self::Core => "ClusterTopology=true,RuntimeSDK=true",
            _ => "ClusterTopology=true",
        }
    }

    fn webhook_port(self) -> u16 {
        static NEXT: AtomicU16 = AtomicU16::new(9444);
        // Docker's webhooks keep no state, so the one manager that runs answers them for every cluster.
        if self == Self::Docker {
            9443
        } else {
            NEXT.fetch_add(1, Ordering::Relaxed)
        }
    }
}

/// Cluster API v1.14.0 on one cluster. The managers end with this value, and show their logs if the test fails.
pub struct Controllers {
    kubeconfig: PathBuf,
    folder: TempDir,
    processes: BTreeMap<Manager, Process>,
}

struct Process {
    program: PathBuf,
    port: u16,
    running: Option<Running>,
}

impl Controllers {
    /// Installs all four providers and runs `managers`. A provider left out has its CRDs, but no webhooks and no
    /// conversion. None means that the test is skipped. Call it inside `in_private_network`.
    pub fn start(cluster: &Cluster, managers: &[Manager]) -> Option<Self> {
        Self::start_some(cluster, managers, managers)
    }

    /// All providers, for the target of a move. Its Docker manager waits for `take_over_from`.
    pub fn start_as_target(cluster: &Cluster) -> Option<Self> {
        Self::start_some(
            cluster,
            &Manager::PROVIDERS,
            &[Manager::Core, Manager::Bootstrap, Manager::ControlPlane],
        )
    }

    /// For a cluster on which the mixin installs the providers, from `write_repository`. See `serve_deployments`.
    pub fn awaiting(cluster: &Cluster) -> Option<Self> {
        Self::idle(cluster, &Manager::PROVIDERS)
    }

    /// Writes `repository/`, with the four providers.
    pub fn write_repository(mixin: &Mixin) -> Option<()> {
        let data = shared_data()?;
        for manager in Manager::PROVIDERS {
            manager.release()?.publish(&data, mixin);
        }
        Some(())
    }

    /// Does for each new Deployment of a provider what a kubelet and cert-manager would. Docker's manager is started
    /// only `with_docker`.
    pub fn serve_deployments(&mut self, cluster: &Cluster, with_docker: bool) {
        let all = cluster.get_path("/apis/apps/v1/deployments").unwrap();
        for deployment in all["items"].as_array().unwrap() {
            let (metadata, data) = (&deployment["metadata"], shared_data().unwrap());
            let label = &metadata["labels"]["cluster.x-k8s.io/provider"];
            for manager in Manager::PROVIDERS {
                let release = manager.release().unwrap();
                if label != release.label || deployment["status"]["replicas"] == 1 {
                    continue;
                }
                if manager != Manager::Docker || with_docker {
                    self.start_manager(manager);
                }
                release.install_webhooks(cluster, &data, self.processes[&manager].port);
                let name = format!("deployment/{}", metadata["name"].as_str().unwrap());
                let namespace = metadata["namespace"].as_str().unwrap();
                cluster.set_status(&name, namespace, components::available());
            }
        }
    }

    pub fn runs(&self, manager: Manager) -> bool {
        self.processes[&manager].running.is_some()
    }

    fn start_some(cluster: &Cluster, installed: &[Manager], started: &[Manager]) -> Option<Self> {
        let (data, mut controllers) = (shared_data()?, Self::idle(cluster, installed)?);
        components::install_inventory_kind(cluster, &data);
        for manager in Manager::PROVIDERS {
            let port = controllers.processes.get(&manager).map(|it| it.port);
            manager.release()?.install(cluster, &data, port);
        }
        started
            .iter()
            .for_each(|&manager| controllers.start_manager(manager));
        Some(controllers)
    }

    fn idle(cluster: &Cluster, installed: &[Manager]) -> Option<Self> {
        assert!(
            network::is_private(),
            "the managers listen on every interface: use `in_private_network`"
        );
        let mut processes = BTreeMap::new();
        for &manager in installed {
            let program = peer(manager.program())?;
            processes.insert(
                manager,
                Process {
                    program,
                    port: manager.webhook_port(),
                    running: None,
                },
            );
        }
        let (folder, identity) = (TempDir::new().unwrap(), Identity::issue());
        std::fs::write(folder.path().join("tls.crt"), identity.certificate).unwrap();
        std::fs::write(folder.path().join("tls.key"), identity.key).unwrap();
        Some(Self {
            kubeconfig: cluster.file("unaudited.kubeconfig"),
            folder,
            processes,
        })
    }

    /// Starts a stopped manager, and waits until it serves its webhooks.
    pub fn start_manager(&mut self, manager: Manager) {
        let (folder, process) = (
            self.folder.path(),
            self.processes
                .get_mut(&manager)
                .expect("an installed manager"),
        );
        let port = process.port;
        let listens = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        assert!(
            !listens(),
            "a {manager:?} manager already runs in this network"
        );

        let mut command = Command::new(&process.program);
        command
            .env_clear()
            .env("HOME", folder)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("GOGC", "400");
        command.env("POD_IP", "127.0.0.1").env(
            "DOCKER_HOST",
            format!("unix://{}/no-docker", folder.display()),
        );
        command
            .args([
                "--health-addr=0",
                "--diagnostics-address=0",
                "--webhook-cert-dir",
            ])
            .arg(folder);
        command
            .arg(format!("--webhook-port={port}"))
            .arg(format!("--feature-gates={}", manager.feature_gates()));
        let running = process.running.insert(Running::start(&mut command, ""));
        eventually(&format!("the {manager:?} manager listens"), || {
            assert!(running.is_running(), "the {manager:?} manager ended");
            listens()
        });
    }

    /// Kills a manager. What its webhooks cover cannot be written until it is back.
    pub fn stop_manager(&mut self, manager: Manager) {
        self.processes
            .get_mut(&manager)
            .expect("an installed manager")
            .running = None;
    }

    /// After a move: stops the source's Docker manager and starts this one. The in-memory clusters are gone for a
    /// moment, and come back on their old ports with their Nodes, but without what was written to them.
    pub fn take_over_from(&mut self, source: &mut Self) {
        source.stop_manager(Manager::Docker);
        self.start_manager(Manager::Docker);
    }

    pub fn log(&self, manager: Manager) -> String {
        self.processes[&manager]
            .running
            .as_ref()
            .map(Running::printed)
            .unwrap_or_default()
    }

    /// An ExtensionConfig that registers the test extension, for the test to create.
    pub fn extension_config(&self, name: &str) -> Value {
        let client_config =
            components::client_config(self.processes[&Manager::TestExtension].port, "");
        json!({
            "apiVersion": "runtime.cluster.x-k8s.io/v1beta2", "kind": "ExtensionConfig", "metadata": {"name": name},
            "spec": {"clientConfig": client_config, "settings": {"extensionConfigName": name}},
        })
    }
}

impl Drop for Controllers {
    fn drop(&mut self) {
        for &manager in self.processes.keys().filter(|_| std::thread::panicking()) {
            let log = self.log(manager);
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the end of the {manager:?} manager's log\n{}",
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}
