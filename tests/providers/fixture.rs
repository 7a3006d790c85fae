//! A management cluster with stand-ins for its pods, and a repository of small providers.

use crate::support::{
    ClosedPort, Cluster, Mixin, Outcome, Server, dedent, project_path, roll_out_deployments,
};
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tempfile::TempDir;

pub const INVENTORY: &str = "providers.clusterctl.cluster.x-k8s.io";
const CONTRACT: &str = "v1beta2";

/// Has v1.0.0 of core, the kubeadm pair, `infrastructure-foo` and cert-manager to begin with.
pub struct Repository {
    folder: TempDir,
    /// cert-manager's webhook.
    pub webhook: Server,
    /// Where any request for a host but loopback ends.
    dead_end: ClosedPort,
}

impl Repository {
    pub fn new() -> Self {
        let repository = Self::empty();
        for label in [
            "cluster-api",
            "bootstrap-kubeadm",
            "control-plane-kubeadm",
            "infrastructure-foo",
        ] {
            repository.release(label, "v1.0.0", "");
        }
        repository.cert_manager("v1.0.0");
        repository
    }

    pub fn empty() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            webhook: Server::webhook(|_| Ok(())),
            dead_end: ClosedPort::reserve(),
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: impl AsRef<str>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text.as_ref()).unwrap();
    }

    /// Adds a release with `extra` manifests.
    pub fn release(&self, label: &str, version: &str, extra: &str) {
        self.release_of(CONTRACT, label, version, |text| {
            format!("{text}---\n{}", dedent(extra))
        });
    }

    /// The objects of `infrastructure-foo` start with `foo`, and its kind is FooCluster. Core's start with `core`.
    pub fn release_of(
        &self,
        contract: &str,
        label: &str,
        version: &str,
        edit: impl Fn(String) -> String,
    ) {
        let (name, file, group, kind) = match label.rsplit_once('-').unwrap() {
            ("cluster", _) => ("core", "core", "cluster.x-k8s.io", "Cluster".into()),
            ("bootstrap", _) => (
                "bootstrap",
                "bootstrap",
                "bootstrap.cluster.x-k8s.io",
                "KubeadmConfig".into(),
            ),
            ("control-plane", _) => (
                "plane",
                "control-plane",
                "controlplane.cluster.x-k8s.io",
                "Plane".into(),
            ),
            (file, name) => {
                let kind = format!("{}{}Cluster", name[..1].to_uppercase(), &name[1..]);
                (name, file, "infrastructure.cluster.x-k8s.io", kind)
            }
        };
        let plural = format!("{}s", kind.to_lowercase());
        let words = [
            ("name", name),
            ("group", group),
            ("kind", &kind),
            ("plural", &plural),
            ("contract", contract),
        ];
        let text = fill("components.yaml", &words).replace("@version@", version);
        self.write(
            &format!("{label}/{version}/{file}-components.yaml"),
            edit(text),
        );
        let numbers: Vec<u32> = version[1..]
            .split('.')
            .take(2)
            .map(|number| number.parse().unwrap())
            .collect();
        let series = json!([{"major": numbers[0], "minor": numbers[1], "contract": contract}]);
        let metadata =
            json!({"apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "releaseSeries": series});
        self.write(
            &format!("{label}/{version}/metadata.yaml"),
            metadata.to_string(),
        );
    }

    pub fn cert_manager(&self, version: &str) -> String {
        let text = small_cert_manager(version, &self.webhook);
        self.write(&format!("cert-manager/{version}/cert-manager.yaml"), &text);
        text
    }

    /// A step with these fields that takes everything from here.
    pub fn step(&self, fields: &str) -> String {
        format!(
            "{{description: Providers, repository: {:?}, {fields}}}",
            self.folder.path()
        )
    }

    /// `mixin`, unable to reach the hosts of the known providers.
    pub fn confine(&self, mixin: Mixin) -> Mixin {
        mixin
            .env("HTTPS_PROXY", format!("http://{}", self.dead_end.address()))
            .env("NO_PROXY", "127.0.0.1")
    }
}

pub fn small_cert_manager(version: &str, webhook: &Server) -> String {
    fill(
        "cert-manager.yaml",
        &[
            ("version", version),
            ("webhook", &webhook.client_config().to_string()),
        ],
    )
}

fn fill(file: &str, words: &[(&str, &str)]) -> String {
    let text = fs::read_to_string(project_path("testdata/providers/small").join(file)).unwrap();
    words.iter().fold(text, |text, (word, value)| {
        text.replace(&format!("@{word}@"), value)
    })
}

/// A private cluster whose Deployments become ready by themselves.
pub struct Management {
    pub cluster: Arc<Cluster>,
    pub mixin: Mixin,
    pub repository: Repository,
    pub pods_start: Arc<AtomicBool>,
    controller: Option<(Arc<AtomicBool>, JoinHandle<()>)>,
}

impl Management {
    pub fn start() -> Self {
        Self::with(Repository::new())
    }

    pub fn with(repository: Repository) -> Self {
        let cluster = Arc::new(Cluster::start());
        let (pods_start, stopped) = (
            Arc::new(AtomicBool::new(true)),
            Arc::new(AtomicBool::new(false)),
        );
        let shared = (cluster.clone(), pods_start.clone(), stopped.clone());
        let controller = thread::spawn(move || {
            let (cluster, pods_start, stopped) = shared;
            while !stopped.load(Ordering::SeqCst) {
                if pods_start.load(Ordering::SeqCst) {
                    roll_out_deployments(&cluster);
                }
                thread::sleep(Duration::from_millis(300));
            }
        });
        let mixin = repository.confine(Mixin::on(&cluster));
        Self {
            cluster,
            mixin,
            repository,
            pods_start,
            controller: Some((stopped, controller)),
        }
    }

    #[track_caller]
    pub fn run(&self, action: &str, fields: &str) -> Outcome {
        self.mixin.step(action, self.repository.step(fields))
    }

    /// With no repository.
    #[track_caller]
    pub fn uninstall(&self, fields: &str) -> Outcome {
        self.mixin
            .step("uninstall", format!("{{description: Providers, {fields}}}"))
    }

    #[track_caller]
    pub fn without_writes(&self, run: impl FnOnce() -> Outcome) -> Outcome {
        let mark = self.cluster.mark();
        let outcome = run();
        assert_eq!(mark.writes(), [], "{outcome}");
        outcome
    }

    /// The step must fail, having written nothing.
    #[track_caller]
    pub fn refuses(&self, action: &str, fields: &str) -> Outcome {
        self.without_writes(|| self.run(action, fields)).failure()
    }

    /// `LABEL VERSION NAMESPACE` for each record, sorted.
    pub fn inventory(&self) -> Vec<String> {
        let line = |record: &Value| {
            ["/metadata/name", "/version", "/metadata/namespace"]
                .map(|at| text(record, at))
                .join(" ")
        };
        let mut lines: Vec<_> = self.cluster.list(INVENTORY, "").iter().map(line).collect();
        lines.sort();
        lines
    }

    pub fn has(&self, object: &str, namespace: &str) -> bool {
        self.cluster.get(object, namespace).is_some()
    }

    #[track_caller]
    pub fn field(&self, object: &str, namespace: &str, pointer: &str) -> String {
        text(
            &self
                .cluster
                .get(object, namespace)
                .unwrap_or_else(|| panic!("there is no {object}")),
            pointer,
        )
    }

    /// The arguments of a Deployment's first container, as JSON.
    #[track_caller]
    pub fn arguments(&self, deployment: &str, namespace: &str) -> String {
        self.field(
            &format!("deployment/{deployment}"),
            namespace,
            "/spec/template/spec/containers/0/args",
        )
    }
}

impl Drop for Management {
    fn drop(&mut self) {
        if let Some((stopped, controller)) = self.controller.take() {
            stopped.store(true, Ordering::SeqCst);
            let _ = controller.join();
        }
    }
}

pub fn text(object: &Value, pointer: &str) -> String {
    object.pointer(pointer).map_or(String::new(), |value| {
        value.as_str().map_or_else(|| value.to_string(), Into::into)
    })
}
