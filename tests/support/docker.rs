//! A stand-in for the `docker` program, for the real kind. Its one node is a real control plane, and no container.

use super::{Cluster, Mixin, Response, SERVER_VERSION, Server, peer};
use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

/// The id of a container that runs beside the node, for a mixin that has it as its `HOSTNAME`.
pub const BUNDLE_CONTAINER: &str = "0123456789ab";

pub struct StandInDocker {
    server: Server,
    host: Arc<Mutex<DockerHost>>,
}

#[derive(Default)]
pub struct DockerHost {
    pub node: Option<Node>,
    pub volumes: BTreeSet<String>,
    /// Each command's arguments, joined by spaces.
    pub calls: Vec<String>,
    pub has_joined_network: bool,
    /// The Clusters and Machines that nodes held when they were removed.
    pub lost: Vec<String>,
    /// Commands that contain one of these fail.
    pub failing: Vec<&'static str>,
}

pub struct Node {
    pub name: String,
    /// As `docker ps` gives it.
    pub state: &'static str,
    /// In place of its control plane's own.
    pub admin_kubeconfig: Option<PathBuf>,
    /// From `kubeadm init` on.
    cluster: Option<Arc<Cluster>>,
    /// Tells it from an earlier node of its name.
    made_by_call: usize,
}

impl StandInDocker {
    pub fn start() -> Self {
        let host = Arc::new(Mutex::new(DockerHost::default()));
        let shared = host.clone();
        let server = Server::http(move |request| {
            let text = String::from_utf8_lossy(&request.body);
            match answer(&shared, &Vec::from_iter(text.lines())) {
                Some(output) => Response::ok(output),
                None => Response::status(500),
            }
        });
        Self { server, host }
    }

    /// Gives `mixin` the real kind and this `docker`, and takes its kubeconfig. None means that the test is skipped.
    pub fn serve(&self, mixin: Mixin) -> Option<Mixin> {
        symlink(peer("kind")?, mixin.folder("bin").join("kind")).unwrap();
        let url = self.server.url();
        mixin.script(
            "docker",
            &format!(
                r#"
                case " $* " in *" -i "*) cat >/dev/null;; esac
                printf '%s\n' "$@" | curl -sSf --noproxy '*' --data-binary @- {url}"#
            ),
        );
        Some(mixin.without_env("KUBECONFIG"))
    }

    pub fn host(&self) -> MutexGuard<'_, DockerHost> {
        self.host.lock().unwrap()
    }

    /// The node's control plane.
    pub fn cluster(&self) -> Option<Arc<Cluster>> {
        self.host().node.as_ref()?.cluster.clone()
    }
}

/// None is a failure.
fn answer(shared: &Mutex<DockerHost>, arguments: &[&str]) -> Option<String> {
    let (mut host, line) = (shared.lock().unwrap(), arguments.join(" "));
    host.calls.push(line.clone());
    if host.failing.iter().any(|text| line.contains(text)) {
        return None;
    }
    if !line.contains(" kubeadm init") {
        return host.answer(arguments, &line);
    }
    let node = host.node.as_ref()?.made_by_call;
    drop(host);
    let cluster = Arc::new(Cluster::start());
    let mut host = shared.lock().unwrap();
    host.node
        .as_mut()
        .filter(|it| it.made_by_call == node)?
        .cluster = Some(cluster);
    Some(String::new())
}

impl DockerHost {
    fn answer(&mut self, arguments: &[&str], line: &str) -> Option<String> {
        let last = (*arguments.last()?).to_owned();
        let output = match arguments {
            ["info", ..] if line.contains("{{json .}}") => r#"{"CgroupVersion": "2"}"#.into(),
            ["info", ..] => "overlay2".into(),
            ["ps", "--quiet"] => BUNDLE_CONTAINER.into(),
            ["ps", ..] => return Some(self.list(line)),
            ["volume", "ls", ..] => Vec::from_iter(self.volumes.clone()).join("\n"),
            ["network", "ls", ..] => "kind".into(),
            ["network", "inspect", ..] => r#"[{"Id": "kind"}]"#.into(),
            ["inspect", .., BUNDLE_CONTAINER] if self.has_joined_network => {
                r#"{"bridge": {}, "kind": {"NetworkID": "kind"}}"#.into()
            }
            ["inspect", .., BUNDLE_CONTAINER] => r#"{"bridge": {}}"#.into(),
            ["inspect", "--type=image", _] => "[]".into(),
            ["logs", ..] => "Reached target Multi-User System".into(),
            ["inspect" | "exec", ..] => self.node.as_ref()?.answer(line)?,
            _ => return self.change(arguments, last).map(|()| String::new()),
        };
        Some(output + "\n")
    }

    fn list(&self, line: &str) -> String {
        let is_meant = |node: &&Node| {
            let cluster = node.name.trim_end_matches("-control-plane");
            line.contains(&format!("io.x-k8s.kind.cluster={cluster} "))
        };
        match self.node.as_ref().filter(is_meant) {
            Some(node) if line.contains(".Names") => format!("{}\n", node.name),
            Some(node) => format!("{}\n", node.state),
            None => String::new(),
        }
    }

    fn change(&mut self, arguments: &[&str], last: String) -> Option<()> {
        match arguments {
            ["volume", "create", _] => _ = self.volumes.insert(last),
            ["volume", "rm", ..] => _ = self.volumes.remove(&last),
            ["network", "connect", "kind", BUNDLE_CONTAINER] if !self.has_joined_network => {
                self.has_joined_network = true
            }
            ["run", "--name", name, ..] if self.node.is_none() => {
                self.node = Some(Node {
                    name: (*name).into(),
                    state: "running",
                    admin_kubeconfig: None,
                    cluster: None,
                    made_by_call: self.calls.len(),
                })
            }
            ["start", _] => {
                let can_start =
                    |it: &&mut Node| it.name == last && !matches!(it.state, "dead" | "removing");
                self.node.as_mut().filter(can_start)?.state = "running"
            }
            ["rm", ..] => {
                let node = self
                    .node
                    .take_if(|it| it.name == last && it.state != "removing")?;
                for kind in ["clusters.cluster.x-k8s.io", "machines.cluster.x-k8s.io"] {
                    let held = node.cluster.iter().flat_map(|it| it.list(kind, ""));
                    self.lost
                        .extend(held.map(|it| format!("{kind}/{}", it["metadata"]["name"])));
                }
            }
            _ => return None,
        }
        Some(())
    }
}

impl Node {
    /// What kind reads of a node. Whatever it writes there is dropped.
    fn answer(&self, line: &str) -> Option<String> {
        let has = |text: &str| line.contains(text);
        Some(match () {
            () if has("io.x-k8s.kind.role") => "control-plane".into(),
            () if self.state != "running" => return None,
            () if has("/var/lib/etcd") && self.cluster.is_some() => "yes".into(),
            () if has(".IPAddress") => "192.0.2.2,".into(),
            () if has(".HostPort") => {
                let url = self.cluster.as_ref()?.url();
                url.trim_start_matches("https://").replace(':', "\t")
            }
            () if has("cat /kind/version") => format!("v{SERVER_VERSION}"),
            // `localhost` stands for the node's name on kind's network.
            () if has("cat /etc/kubernetes/admin.conf") => {
                let own = self.cluster.as_ref()?.kubeconfig();
                let text = std::fs::read_to_string(self.admin_kubeconfig.as_ref().unwrap_or(&own));
                text.unwrap().replace("127.0.0.1", "localhost")
            }
            () if has("get nodes") => "True".into(),
            () => String::new(),
        })
    }
}
