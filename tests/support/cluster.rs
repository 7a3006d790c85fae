//! A real control plane, and the real kubectl to look at it.

use super::wire::Upstream;
use super::{
    Outcome, Running, SERVER_VERSION, dedent, eventually, kubectl_path, project_path, tls, unique,
    yaml,
};
use base64::prelude::*;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

/// etcd, an API server and a controller manager. They end with this value or with the test process.
pub struct Cluster {
    keeper: Child,
    folder: PathBuf,
    pub(super) api: Upstream,
}

impl Cluster {
    /// The cluster that all tests share. Keep to a `namespace()` of your own, and to `unique` names outside it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        &SHARED
    }

    /// Shared too. Workloads get pods here, which no node runs.
    pub fn with_workload_controllers() -> &'static Self {
        static SHARED: LazyLock<Cluster> =
            LazyLock::new(|| Cluster::start_with("deployment,replicaset,daemonset,job"));
        &SHARED
    }

    /// A private cluster, for a test that would disturb others. Starting one takes seconds.
    pub fn start() -> Self {
        Self::start_with("")
    }

    fn start_with(more_controllers: &str) -> Self {
        let mut command = Command::new(project_path("build/control-plane"));
        // In a group of its own, the keeper lives to clean up when the tests' whole group is killed.
        command
            .args(["run", &super::tools::server_version()])
            .env("MORE_CONTROLLERS", more_controllers)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0);
        let mut keeper = command.spawn().unwrap();
        let first_line = BufReader::new(keeper.stdout.take().unwrap()).lines().next();
        let kubeconfig = PathBuf::from(
            first_line
                .expect("the control plane did not start")
                .unwrap(),
        );
        let folder = kubeconfig.parent().unwrap().to_owned();
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
        let address = read("url")
            .trim()
            .trim_start_matches("https://")
            .parse()
            .unwrap();
        let api = Upstream {
            address,
            tls: tls::client_config(&read("ca.crt")),
        };
        Self {
            keeper,
            folder,
            api,
        }
    }

    /// The admin's kubeconfig. It has one context, `test`, and holds its certificates itself.
    pub fn kubeconfig(&self) -> PathBuf {
        self.file("kubeconfig")
    }

    /// A file that `build/control-plane` keeps, such as `ca.crt`, `admin.crt` or `admin.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.api.address)
    }

    pub fn ca_pem(&self) -> String {
        self.read("ca.crt")
    }

    /// The admin's bearer token.
    pub fn token(&self) -> String {
        self.read("admin.token")
    }

    pub(super) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(name)).unwrap()
    }

    /// Creates a Namespace, waits for the account that Pods need in it, and returns its name.
    pub fn namespace(&self) -> String {
        let name = unique("test");
        self.post("/api/v1/namespaces", &json!({"metadata": {"name": name}}))
            .success();
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        eventually("the Namespace has its default account", || {
            self.get_path(&account).is_some()
        });
        name
    }

    /// Runs kubectl as the admin, expects success, and returns its standard output.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments).success().stdout
    }

    pub fn try_kubectl(&self, arguments: &[&str]) -> Outcome {
        self.kubectl_with_stdin(arguments, "")
    }

    pub fn kubectl_with_stdin(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
        Running::start(self.kubectl_command(SERVER_VERSION).args(arguments), stdin).wait()
    }

    /// kubectl of any version, set up to reach this cluster and nothing else.
    pub fn kubectl_command(&self, version: &str) -> Command {
        let mut command = Command::new(kubectl_path(version));
        command
            .env_clear()
            .env("HOME", &self.folder)
            .env("KUBECONFIG", self.kubeconfig());
        command
    }

    /// `kubectl apply` of some YAML.
    #[track_caller]
    pub fn apply(&self, manifest: &str) {
        self.apply_in("", manifest);
    }

    #[track_caller]
    pub fn apply_in(&self, namespace: &str, manifest: &str) {
        self.kubectl_with_stdin(
            &["apply", "--namespace", namespace, "-f", "-"],
            dedent(manifest),
        )
        .success();
    }

    /// The kubeconfig of a new service account that may do what `rules`, a Role's as YAML, allow in `namespace`.
    /// Its context has that namespace.
    pub fn account_kubeconfig(&self, namespace: &str, rules: &str) -> PathBuf {
        self.kubeconfig_with_token(&self.account_token(namespace, "Role", rules), namespace)
    }

    /// The token of a new service account in `namespace`, bound to `rules` by a `Role` or a `ClusterRole`.
    pub fn account_token(&self, namespace: &str, role_kind: &str, rules: &str) -> String {
        let (name, group) = (unique("account"), "rbac.authorization.k8s.io");
        let metadata = json!({"name": name, "namespace": namespace});
        let (version, rules) = (format!("{group}/v1"), yaml(rules));
        self.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
        self.create(&json!({"apiVersion": version, "kind": role_kind, "metadata": metadata, "rules": rules}));
        self.create(&json!({
            "apiVersion": version, "kind": format!("{role_kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": group, "kind": role_kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        }));
        if let Some(rule) = rules.get(0).filter(|rule| rule["resources"].is_array()) {
            let review = json!({"spec": {
                "user": format!("system:serviceaccount:{namespace}:{name}"),
                "resourceAttributes": {
                    "namespace": namespace, "verb": rule["verbs"][0], "group": rule["apiGroups"][0],
                    "resource": rule["resources"][0], "name": rule["resourceNames"][0],
                },
            }});
            let ask = || {
                self.post(
                    "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                    &review,
                )
                .success()
            };
            eventually("the account has its rights", || {
                ask()["status"]["allowed"] == true
            });
        }
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        self.post(&path, &json!({"spec": {}})).success()["status"]["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn kubeconfig_with_token(&self, token: &str, namespace: &str) -> PathBuf {
        let path = self.file(&unique("kubeconfig"));
        std::fs::write(
            &path,
            kubeconfig_text(&self.url(), &self.ca_pem(), token, namespace),
        )
        .unwrap();
        path
    }

    /// Kills the API server and returns when it is ready again. Not for the shared cluster.
    pub fn restart_api_server(&self) {
        let mut command = Command::new(project_path("build/control-plane"));
        Running::start(command.arg("restart").arg(&self.folder), "")
            .wait()
            .success();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes the keeper's standard input, which tells it to clean up.
        let _ = self.keeper.wait();
    }
}

/// A kubeconfig with one context, `test`. An empty `namespace` is none.
pub fn kubeconfig_text(url: &str, ca_pem: &str, token: &str, namespace: &str) -> String {
    let cluster =
        json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(ca_pem)});
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
    });
    serde_json::to_string_pretty(&kubeconfig).unwrap()
}
