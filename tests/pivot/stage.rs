//! Two management clusters with small CRDs in place of Cluster API's, and objects as its controllers leave them.

use crate::support::*;
use base64::prelude::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{LazyLock, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub const CORE: &str = "cluster.x-k8s.io";
pub const INFRA: &str = "infrastructure.cluster.x-k8s.io";
pub const KUBECONFIG: &str = "the kubeconfig's secret text";
const KINDS: [(&str, &str, &str, &str); 10] = [
    (CORE, "Cluster", "clusters", "Namespaced"),
    (CORE, "ClusterClass", "clusterclasses", "Namespaced"),
    (CORE, "Machine", "machines", "Namespaced"),
    (
        "addons.cluster.x-k8s.io",
        "ClusterResourceSet",
        "clusterresourcesets",
        "Namespaced",
    ),
    (
        "addons.cluster.x-k8s.io",
        "ClusterResourceSetBinding",
        "clusterresourcesetbindings",
        "Namespaced",
    ),
    (INFRA, "Box", "boxes", "Namespaced"),
    (INFRA, "BoxTemplate", "boxtemplates", "Namespaced"),
    (INFRA, "BoxIdentity", "boxidentities", "Namespaced"),
    (INFRA, "GlobalIdentity", "globalidentities", "Cluster"),
    (
        "clusterctl.cluster.x-k8s.io",
        "Provider",
        "providers",
        "Namespaced",
    ),
];

static PAIR: LazyLock<[Cluster; 2]> = LazyLock::new(|| {
    std::thread::scope(|scope| {
        [
            scope.spawn(management_cluster),
            scope.spawn(management_cluster),
        ]
        .map(|it| it.join().unwrap())
    })
});
/// Held alone by a test that makes what every move sees: providers, and objects outside namespaces.
static CLUSTER_WIDE: RwLock<()> = RwLock::new(());

fn management_cluster() -> Cluster {
    let cluster = Cluster::start();
    KINDS.iter().for_each(|(group, kind, plural, scope)| {
        install_kind(&cluster, group, kind, plural, scope)
    });
    cluster
}

fn version_of(kind: &str) -> &'static str {
    if kind == "Provider" {
        "v1alpha3"
    } else {
        "v1beta2"
    }
}

pub fn install_kind(cluster: &Cluster, group: &str, kind: &str, plural: &str, scope: &str) {
    let mut labels = json!({"clusterctl.cluster.x-k8s.io": ""});
    if kind.ends_with("Identity") {
        labels["clusterctl.cluster.x-k8s.io/move-hierarchy"] = "".into();
    }
    cluster.create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "labels": labels},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [{
            "name": version_of(kind), "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }]},
    }));
    let path = format!("/apis/{group}/{}/{plural}", version_of(kind));
    eventually("the kind is served", || {
        cluster
            .request("GET", &path, "application/json", &Value::Null)
            .status
            == 200
    });
}

/// A namespace of one test's own in the source. The target does not have it yet.
pub struct Stage {
    pub source: &'static Cluster,
    pub target: &'static Cluster,
    pub namespace: String,
    _shared: Option<RwLockReadGuard<'static, ()>>,
    alone: Option<RwLockWriteGuard<'static, ()>>,
}

impl Stage {
    pub fn new() -> Self {
        Self::holding(
            Some(
                CLUSTER_WIDE
                    .read()
                    .unwrap_or_else(|poisoned| poisoned.into_inner()),
            ),
            None,
        )
    }

    pub fn alone() -> Self {
        Self::holding(
            None,
            Some(
                CLUSTER_WIDE
                    .write()
                    .unwrap_or_else(|poisoned| poisoned.into_inner()),
            ),
        )
    }

    fn holding(
        _shared: Option<RwLockReadGuard<'static, ()>>,
        alone: Option<RwLockWriteGuard<'static, ()>>,
    ) -> Self {
        let [source, target] = &*PAIR;
        Self {
            source,
            target,
            namespace: source.namespace(),
            _shared,
            alone,
        }
    }

    pub fn create_target_namespace(&self) {
        self.target
            .post(
                "/api/v1/namespaces",
                &json!({"metadata": {"name": self.namespace}}),
            )
            .success();
    }

    /// Where objects of a kind are. Asking the server would take many requests.
    pub fn collection(&self, kind: &str) -> String {
        let namespace = &self.namespace;
        match KINDS.iter().find(|known| known.1 == kind) {
            Some((group, _, plural, "Cluster")) => format!("/apis/{group}/v1beta2/{plural}"),
            Some((group, _, plural, _)) => {
                format!(
                    "/apis/{group}/{}/namespaces/{namespace}/{plural}",
                    version_of(kind)
                )
            }
            None => format!("/api/v1/namespaces/{namespace}/{}s", kind.to_lowercase()),
        }
    }

    /// The path of `Kind/name`.
    pub fn path(&self, object: &str) -> String {
        let (kind, name) = object.split_once('/').unwrap();
        format!("{}/{name}", self.collection(kind))
    }

    pub fn add(&self, object: &str, owners: &[&Value], fields: Value) -> Value {
        self.add_to(self.source, object, owners, fields)
    }

    pub fn add_to(
        &self,
        side: &Cluster,
        object: &str,
        owners: &[&Value],
        mut fields: Value,
    ) -> Value {
        let (kind, name) = object.split_once('/').unwrap();
        let group = KINDS
            .iter()
            .find(|known| known.1 == kind)
            .map(|known| known.0);
        let api_version =
            group.map_or("v1".into(), |group| format!("{group}/{}", version_of(kind)));
        let owners: Value = owners.iter().map(|owner| reference_to(owner)).collect();
        let identity = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "ownerReferences": owners}});
        json_patch::merge(&mut fields, &identity);
        let created = side
            .post(
                &format!("{}?fieldManager=author", self.collection(kind)),
                &fields,
            )
            .success();
        if !fields["status"].is_null() {
            side.patch(
                &format!("{}/status", self.path(object)),
                &json!({"status": fields["status"]}),
            )
            .success();
        }
        created
    }

    pub fn change(&self, object: &str, patch: Value) {
        self.source.patch(&self.path(object), &patch).success();
    }

    /// The ClusterClass `small` and its template.
    pub fn add_class(&self) {
        let template = json!({"apiVersion": format!("{INFRA}/v1beta2"), "kind": "BoxTemplate", "name": "small"});
        let class = self.add(
            "ClusterClass/small",
            &[],
            json!({"spec": {"infrastructure": {"templateRef": template}}}),
        );
        self.add("BoxTemplate/small", &[&class], json!({"spec": {"size": 1}}));
    }

    /// A provisioned Cluster with a Machine, that Machine's Box, and a kubeconfig that nothing owns.
    pub fn add_cluster(&self, name: &str, spec: Value) -> Value {
        let metadata =
            json!({"finalizers": ["cluster.x-k8s.io/test"], "annotations": {"team": "blue"}});
        let cluster = json!({"metadata": metadata, "spec": spec, "status": provisioned()});
        let cluster = self.add(&format!("Cluster/{name}"), &[], cluster);
        let spec = json!({"infrastructureRef": {"apiGroup": INFRA, "kind": "Box", "name": name}});
        let machine =
            json!({"metadata": metadata, "spec": spec, "status": {"nodeRef": {"name": name}}});
        let machine = self.add(&format!("Machine/{name}"), &[&cluster], machine);
        self.add(
            &format!("Box/{name}"),
            &[&machine],
            json!({"spec": {"providerID": name}}),
        );
        let data = json!({"value": BASE64_STANDARD.encode(KUBECONFIG)});
        self.add(
            &format!("Secret/{name}-kubeconfig"),
            &[],
            json!({"data": data}),
        );
        cluster
    }

    /// The namespace's objects by `Kind/name`, but for those that Kubernetes adds.
    pub fn objects(&self, side: &Cluster) -> BTreeMap<String, Value> {
        let kinds = KINDS
            .iter()
            .filter(|kind| kind.3 == "Namespaced")
            .map(|kind| kind.1)
            .chain(["Secret", "ConfigMap"]);
        self.objects_of(side, kinds)
    }

    pub fn objects_of<'a>(
        &self,
        side: &Cluster,
        kinds: impl IntoIterator<Item = &'a str>,
    ) -> BTreeMap<String, Value> {
        let mut objects = BTreeMap::new();
        for kind in kinds {
            for object in side.get_path(&self.collection(kind)).unwrap()["items"]
                .as_array()
                .unwrap()
            {
                objects.insert(
                    format!("{kind}/{}", object["metadata"]["name"].as_str().unwrap()),
                    object.clone(),
                );
            }
        }
        objects.remove("ConfigMap/kube-root-ca.crt");
        objects
    }

    pub fn names(&self, side: &Cluster) -> Vec<String> {
        self.objects(side).into_keys().collect()
    }

    /// What must be the same after a move. An owner counts only if its uid is right.
    pub fn essence(&self, side: &Cluster) -> BTreeMap<String, Value> {
        let objects = self.objects(side);
        let essence = |object: &Value| {
            let metadata = &object["metadata"];
            let owners = metadata["ownerReferences"].as_array().into_iter().flatten();
            let owner = |owner: &Value| {
                objects
                    .iter()
                    .find(|(_, it)| it["metadata"]["uid"] == owner["uid"])
                    .map(|it| it.0)
            };
            json!({
                "spec": object["spec"], "data": object["data"], "owners": owners.map(owner).collect::<Vec<_>>(),
                "labels": metadata["labels"], "annotations": metadata["annotations"],
                "finalizers": metadata["finalizers"], "deleted": metadata["deletionTimestamp"],
            })
        };
        objects
            .iter()
            .map(|(name, object)| (name.clone(), essence(object)))
            .collect()
    }

    /// A step that moves to the kubeconfig `to`. `more` is further fields of `move`.
    pub fn step_to(&self, to: &Path, more: &str) -> String {
        format!(
            "namespace: {}\nmove: {{to: {{kubeConfig: {}}}, {more}}}\n",
            self.namespace,
            to.display()
        )
    }

    pub fn step(&self, more: &str) -> String {
        self.step_to(&self.target.kubeconfig(), more)
    }

    pub fn run(&self, more: &str) -> Outcome {
        Mixin::on(self.source).step("install", self.step(more))
    }

    /// Returns once both garbage collectors know the kinds and have done what they had to.
    pub fn let_collectors_run(&self) {
        for side in [self.source, self.target] {
            for (group, kind) in [(CORE, "Machine"), (INFRA, "Box")] {
                let name = unique("orphan");
                let owner = json!({"apiVersion": format!("{CORE}/v1beta2"), "kind": "Cluster", "name": name, "uid": name});
                let metadata =
                    json!({"name": name, "namespace": "kube-public", "ownerReferences": [owner]});
                side.create(&json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": metadata}));
                eventually("the orphan is collected", || {
                    side.get(&format!("{kind}.{group}/{name}"), "kube-public")
                        .is_none()
                });
            }
        }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        for side in [self.source, self.target]
            .into_iter()
            .filter(|_| self.alone.is_some())
        {
            side.delete(&self.collection("GlobalIdentity"));
            side.delete(&self.collection("Provider"));
        }
    }
}

pub fn provisioned() -> Value {
    json!({"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": true}})
}

pub fn of_class() -> Value {
    json!({"topology": {"classRef": {"name": "small"}}})
}

pub fn reference_to(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]})
}

pub fn is_write(request: &Request) -> bool {
    request.method != "GET" && !request.target.contains("dryRun")
}
