//! The project's own class and provider, and the means to compare a plan with what a controller made.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{Cluster, Mixin, Outcome, eventually, payload, project_path};

pub const WORKER_DISK: (&str, &str) = ("disk: 20", "disk: 25");
const OWNED: &str = "topology.cluster.x-k8s.io/owned";

pub fn file(name: &str) -> String {
    std::fs::read_to_string(project_path("testdata/topology").join(name)).unwrap()
}

/// What the real controller gave for the toys. `real_controller` checks that it still does.
pub fn recorded(name: &str) -> Vec<Value> {
    serde_json::from_str(&file(name)).unwrap()
}

pub fn class() -> String {
    file("templates.yaml") + &file("class.yaml") + &file("patches.yaml")
}

pub fn everything() -> String {
    class() + &file("cluster.yaml")
}

pub fn v1beta1_everything() -> String {
    let cluster = edited(
        &file("cluster.yaml"),
        &[
            ("v1beta2", "v1beta1"),
            ("classRef: {name: toy}", "class: toy"),
            (
                "deletion: {nodeDrainTimeoutSeconds: 30}",
                "nodeDrainTimeout: 30s",
            ),
            (
                "healthCheck: {checks: {nodeStartupTimeoutSeconds: 45}}",
                "machineHealthCheck: {nodeStartupTimeout: 45s}",
            ),
        ],
    );
    file("templates.yaml") + &file("class-v1beta1.yaml") + &file("patches.yaml") + &cluster
}

#[track_caller]
pub fn edited(text: &str, edits: &[(&str, &str)]) -> String {
    edits.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "no `{old}` to replace");
        text.replace(old, new)
    })
}

/// The CRDs of the kinds whose line in kinds.txt holds `wanted`.
pub fn crds(wanted: &str) -> String {
    let fill = |line: &str| {
        let edits: Vec<_> = ["GROUP", "KIND", "PLURAL", "SCOPE"]
            .into_iter()
            .zip(line.split(' '))
            .collect();
        edited(&file("crd.yaml"), &edits)
    };
    file("kinds.txt")
        .lines()
        .filter(|line| line.contains(wanted))
        .map(fill)
        .collect()
}

pub fn install_crds(cluster: &Cluster, crds: &str) {
    cluster
        .kubectl_with_stdin(&["create", "-f", "-"], crds)
        .success();
    eventually("the CRDs are established", || {
        let is_established = |crd: &Value| {
            crd["status"]["conditions"]
                .to_string()
                .contains("InitialNamesAccepted")
        };
        cluster
            .list("customresourcedefinitions", "")
            .iter()
            .all(is_established)
    });
}

/// A namespace on a management cluster, and a mixin that works in it.
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub namespace: String,
    pub mixin: Mixin,
}

impl<'a> Site<'a> {
    /// On a cluster that has the CRDs and no controller. It is not the shared one, where other tests expect no
    /// Cluster API.
    pub fn new() -> Self {
        static MANAGEMENT: LazyLock<Cluster> = LazyLock::new(|| {
            let cluster = Cluster::start();
            install_crds(&cluster, &crds(""));
            cluster
        });
        Self::on(&MANAGEMENT)
    }

    pub fn on(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            namespace: cluster.namespace(),
            mixin: Mixin::on(cluster),
        }
    }

    pub fn plan(&self, manifest: &str) -> Outcome {
        self.plan_with(manifest, "")
    }

    /// `more` is further lines of the step. Every plan is checked for writes.
    pub fn plan_with(&self, manifest: &str, more: &str) -> Outcome {
        let mark = self.cluster.mark();
        let outcome = plan(
            &self.mixin,
            manifest,
            &format!("namespace: {}\n{more}", self.namespace),
        );
        assert_eq!(mark.writes_in(&self.namespace), []);
        outcome
    }

    pub fn apply(&self, manifest: &str) {
        self.cluster.apply_in(&self.namespace, manifest);
    }

    /// Applies `manifest`, and does in the controller's name what its plan says that the controller would.
    pub fn realize(&self, manifest: &str) {
        let changes = derived(&self.plan(manifest));
        self.apply(manifest);
        for Change {
            action, mut object, ..
        } in changes
        {
            let name = format!(
                "{}/{}",
                object["kind"].as_str().unwrap(),
                object["metadata"]["name"].as_str().unwrap()
            );
            let path = self.cluster.path(&name, &self.namespace);
            object = match object["kind"].as_str() {
                Some("Cluster") => {
                    let spec = &object["spec"];
                    let spec = json!({"controlPlaneRef": spec["controlPlaneRef"], "infrastructureRef": spec["infrastructureRef"]});
                    json!({"apiVersion": object["apiVersion"], "kind": "Cluster", "spec": spec})
                }
                _ => essence(&object),
            };
            let reply = match &*action {
                "delete" => self.cluster.delete(&path),
                _ => {
                    let path = format!("{path}?fieldManager=capi-topology&force=true");
                    self.cluster
                        .request("PATCH", &path, "application/apply-patch+yaml", &object)
                }
            };
            reply.success();
        }
    }

    /// The objects of these kinds that belong to a topology itself, and not to one of its machines.
    pub fn owned(&self, like: &[Value]) -> Vec<Value> {
        let mut kinds: Vec<_> = like
            .iter()
            .map(|object| (object["apiVersion"].as_str(), object["kind"].as_str()))
            .collect();
        kinds.sort();
        kinds.dedup();
        let list = |(api_version, kind): (Option<&str>, Option<&str>)| {
            let path = format!(
                "/apis/{}/namespaces/{}/{}s",
                api_version?,
                self.namespace,
                kind?.to_lowercase()
            );
            self.cluster.get_path(&path)?["items"].as_array().cloned()
        };
        let is_own = |object: &Value| {
            let metadata = &object["metadata"];
            metadata["labels"][OWNED] == ""
                && metadata["managedFields"]
                    .to_string()
                    .contains("\"capi-topology\"")
        };
        kinds
            .into_iter()
            .filter_map(list)
            .flatten()
            .filter(is_own)
            .collect()
    }
}

pub fn plan(mixin: &Mixin, manifest: &str, more: &str) -> Outcome {
    mixin.write_bytes("input.yaml", manifest);
    mixin.run(
        &["plan", "-o", "json"],
        payload("install", &[&format!("manifests: [input.yaml]\n{more}")]),
    )
}

#[derive(Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub action: String,
    pub kind: String,
    pub name: String,
    pub verified: bool,
    pub derived_from: Option<String>,
    pub diff: Option<String>,
    pub object: Value,
}

#[track_caller]
pub fn derived(plan: &Outcome) -> Vec<Change> {
    let changes: Vec<Change> =
        serde_json::from_value(plan.success().json()["changes"].take()).unwrap();
    changes
        .into_iter()
        .filter(|change| change.derived_from.is_some())
        .collect()
}

/// Each derived change as `ACTION KIND NAME`, without the name's random end.
#[track_caller]
pub fn actions(plan: &Outcome) -> Vec<String> {
    let line =
        |change: &Change| format!("{} {} {}", change.action, change.kind, stem(&change.name));
    let mut lines: Vec<_> = derived(plan).iter().map(line).collect();
    lines.sort();
    lines
}

fn stem(name: &str) -> &str {
    name.rsplit_once('-').map_or(name, |(stem, _)| stem)
}

/// The objects of a topology once a plan has been carried out on `before`.
#[track_caller]
pub fn end_state(before: &[Value], plan: &Outcome) -> Vec<Value> {
    let mut objects = before.to_vec();
    for change in derived(plan)
        .into_iter()
        .filter(|change| change.kind != "Cluster")
    {
        objects.retain(|object| {
            object["kind"] != *change.kind || object["metadata"]["name"] != *change.name
        });
        objects.extend((change.action != "delete").then_some(change.object));
    }
    objects
}

pub fn essence(object: &Value) -> Value {
    let mut essence =
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "spec": object["spec"]});
    for field in ["name", "labels", "annotations"] {
        if let Some(value) = object["metadata"].get(field) {
            essence["metadata"][field] = value.clone();
        }
    }
    essence
}

/// What can be compared between two runs: no random suffix, namespace or server-set field.
pub fn comparable(objects: &[Value], namespace: &str) -> Vec<Value> {
    let mut objects: Vec<_> = masked(&objects.iter().map(essence).collect(), objects, namespace)
        .as_array()
        .unwrap()
        .clone();
    for object in &mut objects {
        let mut annotations = object["metadata"]["annotations"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        // Other controllers, and conversion, write these.
        annotations.retain(|key, _| {
            !["/revision", "/conversion-data", "/listener"]
                .iter()
                .any(|end| key.ends_with(end))
        });
        if object["kind"] == "DevCluster" {
            object["spec"]
                .as_object_mut()
                .unwrap()
                .remove("controlPlaneEndpoint");
        }
        object["metadata"]["annotations"] = annotations.into();
    }
    objects.sort_by_key(|object| {
        (
            object["kind"].to_string(),
            object["metadata"]["name"].to_string(),
        )
    });
    objects
}

pub fn masked(value: &Value, generated: &[Value], namespace: &str) -> Value {
    let names = generated
        .iter()
        .map(|object| object["metadata"]["name"].as_str().unwrap());
    let text = names.fold(value.to_string(), |text, name| {
        text.replace(name, &format!("{}-*", stem(name)))
    });
    serde_json::from_str(&text.replace(&format!("\"{namespace}\""), "\"NAMESPACE\"")).unwrap()
}

/// Empty when the two are equal.
pub fn differences(ours: &[Value], theirs: &[Value]) -> String {
    let mut found = Vec::new();
    if ours.len() != theirs.len() {
        let names = |all: &[Value]| {
            json!(
                all.iter()
                    .map(|one| [&one["kind"], &one["metadata"]["name"]])
                    .collect::<Vec<_>>()
            )
        };
        return format!(
            "the plan has {}\nand the controller {}",
            names(ours),
            names(theirs)
        );
    }
    for (ours, theirs) in ours
        .iter()
        .zip(theirs)
        .filter(|(ours, theirs)| ours != theirs)
    {
        found.push(format!(
            "{} {} needs {}",
            ours["kind"],
            ours["metadata"]["name"],
            json_patch::diff(ours, theirs)
        ));
    }
    found.join("\n")
}

#[track_caller]
pub fn assert_same(ours: &[Value], theirs: &[Value]) {
    let differences = differences(ours, theirs);
    assert!(differences.is_empty(), "{differences}");
}
