//! What kubectl makes of its kubeconfig.

use serde_json::Value;
use url::Url;

use crate::http;
use crate::kubectl::{Kubectl, Target};
use crate::object::Fields;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The chosen context of a kubeconfig.
#[derive(Clone, Debug)]
pub struct Context {
    /// Empty when no kubeconfig has one.
    pub name: String,
    /// Absent when no kubeconfig names one, as with in-cluster credentials.
    pub server: Option<Url>,
    /// Where objects go that name no namespace.
    pub namespace: String,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            name: String::new(),
            server: None,
            namespace: "default".into(),
        }
    }
}

impl Context {
    /// Never fails: whatever is wrong with the kubeconfig, the proxy reports it.
    pub async fn read(kubectl: &Kubectl, target: &Target) -> Self {
        let output = kubectl
            .run(
                target,
                &["config", "view", "--minify", "--output=json"],
                b"",
            )
            .await;
        let view: Value = output
            .ok()
            .and_then(|output| serde_json::from_slice(&output.stdout).ok())
            .unwrap_or_default();
        let server = view.text("/clusters/0/cluster/server");
        let namespace = Some(view.text("/contexts/0/context/namespace").to_owned())
            .filter(|name| !name.is_empty());
        Self {
            name: view.text("/contexts/0/name").to_owned(),
            server: Url::parse(&if server.contains("://") {
                server.to_owned()
            } else {
                format!("https://{server}")
            })
            .ok(),
            namespace: namespace
                .or_else(pod_namespace)
                .unwrap_or_else(|| Self::default().namespace),
        }
    }

    /// If not, kubectl would try its default address.
    pub fn names_a_cluster(&self) -> bool {
        self.server.is_some() || is_in_pod()
    }

    /// The context and its server, without the credentials that a server's URL may hold.
    pub fn describe(&self) -> String {
        let variable = |name: &str| std::env::var(name).unwrap_or_default();
        let server = match &self.server {
            Some(server) => http::printable(server).trim_end_matches('/').to_owned(),
            None if is_in_pod() => {
                format!(
                    "https://{}:{}",
                    variable("KUBERNETES_SERVICE_HOST"),
                    variable("KUBERNETES_SERVICE_PORT")
                )
            }
            None => "at kubectl's default address".to_owned(),
        };
        match self.name.as_str() {
            "" => format!("no context, server {server}"),
            name => format!("context `{name}`, server {server}"),
        }
    }
}

/// Whether nothing at all tells kubectl of a cluster. A kubeconfig that is named, or is there, counts even if it is
/// broken.
pub fn has_no_kubeconfig(target: &Target) -> bool {
    let is_missing = |home: std::path::PathBuf| {
        let found = std::fs::symlink_metadata(home.join(".kube/config"));
        found.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    };
    *target == Target::default()
        && !is_set("KUBECONFIG")
        && !is_set("KUBERNETES_MASTER")
        && !is_in_pod()
        && std::env::home_dir().is_none_or(is_missing)
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

pub fn is_in_pod() -> bool {
    is_set("KUBERNETES_SERVICE_HOST")
        && is_set("KUBERNETES_SERVICE_PORT")
        && std::path::Path::new(SERVICE_ACCOUNT)
            .join("token")
            .is_file()
}

fn pod_namespace() -> Option<String> {
    if !is_in_pod() {
        return None;
    }
    let from_variable = std::env::var("POD_NAMESPACE").ok();
    let from_file = std::fs::read_to_string(format!("{SERVICE_ACCOUNT}/namespace")).ok();
    let candidates = [from_variable, from_file].into_iter().flatten();
    let mut names = candidates.map(|name| name.trim().to_owned());
    names.find(|name| !name.is_empty())
}
