use serde_json::json;

use super::super::graph::Collection;
use super::*;
use crate::object::FieldsMut;

const CORE: &str = "cluster.x-k8s.io/v1beta2";
const ADDONS: &str = "addons.cluster.x-k8s.io/v1beta2";
const INFRA: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
/// Each kind with its API version, whether it is namespaced, and a label of its CRD.
const KINDS: [(&str, &str, bool, &str); 10] = [
    ("Cluster", CORE, true, ""),
    ("ClusterClass", CORE, true, ""),
    ("Machine", CORE, true, ""),
    ("ClusterResourceSet", ADDONS, true, ""),
    ("ClusterResourceSetBinding", ADDONS, true, ""),
    ("Box", INFRA, true, ""),
    ("BoxTemplate", INFRA, true, ""),
    ("BoxIdentity", INFRA, true, HIERARCHY_LABEL),
    ("GlobalIdentity", INFRA, false, HIERARCHY_LABEL),
    ("Host", INFRA, true, MOVE_LABEL),
];

/// The objects of a source. Each is named `Kind/name` in the namespace `prod`, or `Kind/name@namespace`.
#[derive(Default)]
struct Objects(Vec<GraphNode>);

impl Objects {
    fn with(mut self, id: &str, owners: &[&str], mut object: Value) -> Self {
        let (kind, name) = id.split_once('/').unwrap();
        let (name, namespace) = name.split_once('@').unwrap_or((name, "prod"));
        let mut provided = kinds().into_iter().map(|it| it.resource);
        let resource = provided.find(|it| it.kind == kind);
        let resource = resource.unwrap_or(ApiResource::guessed("v1", kind, true));
        let collection = Collection::new(&resource, namespace);
        let reference = |owner: &&str| {
            let (kind, name) = owner.split_once('/').unwrap();
            json!({"apiVersion": "v1", "kind": kind, "name": name, "uid": owner})
        };
        object["apiVersion"] = json!(resource.api_version);
        object["kind"] = json!(kind);
        object.set_metadata("name", name);
        object.set_metadata("namespace", collection.namespace.as_str());
        object.set_metadata("uid", id);
        object.set_metadata(
            "ownerReferences",
            Value::from_iter(owners.iter().map(reference)),
        );
        self.0.push(GraphNode { collection, object });
        self
    }

    fn plain(self, id: &str, owners: &[&str]) -> Self {
        self.with(id, owners, json!({}))
    }

    fn labelled(self, id: &str, label: &str, value: &str) -> Self {
        self.with(id, &[], json!({"metadata": {"labels": {label: value}}}))
    }

    fn choose(&self, clusters: Option<&[String]>, neighbours: Neighbours) -> MoveSet {
        let selection = MoveSelection {
            namespace: "prod",
            clusters,
            kinds: &kinds(),
            provider_namespaces: vec!["box-system"],
            neighbours,
        };
        selection.choose(Graph::new(self.0.clone()))
    }

    fn whole_namespace(&self) -> MoveSet {
        self.choose(None, Neighbours::None)
    }

    fn named(&self, cluster: &str) -> MoveSet {
        self.choose(Some(&[cluster.into()]), Neighbours::Unknown)
    }
}

fn kinds() -> Vec<MovableKind> {
    let movable = |(kind, api_version, namespaced, label): (_, _, _, &str)| MovableKind {
        resource: ApiResource::guessed(api_version, kind, namespaced),
        crd: json!({"metadata": {"labels": {label: ""}}}),
    };
    KINDS.map(movable).into()
}

fn of_class(name: &str, namespace: &str) -> Value {
    json!({"spec": {"topology": {"classRef": {"name": name, "namespace": namespace}}}})
}

fn with_identity(kind: &str, name: &str) -> Value {
    json!({"spec": {"identityRef": {"kind": kind, "name": name}}})
}

/// Each list is of ids with spaces between them, in any order.
#[track_caller]
fn assert_travels(set: &MoveSet, moved: &str, copied: &str) {
    let ids = |list: &str| list.split_whitespace().map(String::from).collect();
    assert_eq!(set.uids(&set.leaving), ids(moved), "moved");
    assert_eq!(
        set.uids(&(&set.members - &set.leaving)),
        ids(copied),
        "copied"
    );
}

fn left_behind(set: &MoveSet) -> Vec<String> {
    let line = |(id, reason): (&ObjectId, _)| format!("{}/{}: {reason}", id.kind, id.name);
    set.left_behind.iter().map(line).collect()
}

fn two_clusters() -> Objects {
    Objects::default()
        .plain("Cluster/a", &[])
        .plain("Machine/a", &["Cluster/a"])
        .plain("Box/a", &["Machine/a"])
        .plain("Secret/a-ca", &[])
        .plain("Cluster/b", &[])
        .plain("Secret/b-kubeconfig", &[])
        .plain("Secret/unrelated", &[])
}

#[test]
fn a_whole_namespace_takes_each_cluster_with_what_is_its_by_owner_or_name() {
    let moved = "Cluster/a Machine/a Box/a Secret/a-ca Cluster/b Secret/b-kubeconfig";
    assert_travels(&two_clusters().whole_namespace(), moved, "");
}

#[test]
fn a_named_cluster_leaves_the_others_alone_and_copies_what_it_shares_with_them() {
    let objects = two_clusters().plain("BoxTemplate/shared", &["Cluster/a", "Cluster/b"]);
    assert_travels(
        &objects.named("a"),
        "Cluster/a Machine/a Box/a Secret/a-ca",
        "BoxTemplate/shared",
    );
}

#[test]
fn nothing_travels_without_a_subject() {
    let identity = || Objects::default().plain("GlobalIdentity/cloud", &[]);
    assert_travels(&identity().whole_namespace(), "", "");
    assert_travels(&identity().plain("Cluster/a", &[]).named("typo"), "", "");
}

#[test]
fn a_class_moves_only_when_no_cluster_that_stays_may_use_it() {
    let objects = Objects::default()
        .with("Cluster/a", &[], of_class("small", "prod"))
        .plain("ClusterClass/small", &[])
        .plain("BoxTemplate/small", &["ClusterClass/small"])
        .plain("ClusterClass/unused", &[]);
    let small = "ClusterClass/small BoxTemplate/small";
    let all = format!("Cluster/a ClusterClass/unused {small}");
    assert_travels(&objects.whole_namespace(), &all, "");
    assert_travels(&objects.named("a"), "Cluster/a", small);

    let used = ObjectId::new("cluster.x-k8s.io", "ClusterClass", "prod", "small");
    let with_neighbours = objects.choose(None, Neighbours::Using([used].into()));
    assert_travels(&with_neighbours, "Cluster/a ClusterClass/unused", small);
    let unknown = objects.choose(None, Neighbours::Unknown);
    assert_travels(
        &unknown,
        "Cluster/a",
        &format!("ClusterClass/unused {small}"),
    );
}

#[test]
fn of_another_namespace_only_the_class_in_use_is_copied() {
    let objects = Objects::default()
        .with("Cluster/a", &[], of_class("small", "classes"))
        .plain("ClusterClass/small@classes", &[])
        .plain("BoxTemplate/small@classes", &["ClusterClass/small@classes"])
        .plain("ClusterClass/unused@classes", &[])
        .labelled("Secret/other@classes", MOVE_LABEL, "");
    assert_travels(
        &objects.whole_namespace(),
        "Cluster/a",
        "ClusterClass/small@classes BoxTemplate/small@classes",
    );
}

#[test]
fn an_identity_stays_too_while_other_clusters_may_use_it() {
    let objects = Objects::default()
        .with("Cluster/a", &[], with_identity("BoxIdentity", "team"))
        .plain("BoxIdentity/team", &[])
        .plain("Secret/team", &["BoxIdentity/team"]);
    let identity = "BoxIdentity/team Secret/team";
    assert_travels(
        &objects.whole_namespace(),
        &format!("Cluster/a {identity}"),
        "",
    );
    assert_travels(&objects.named("a"), "Cluster/a", identity);
    let with_neighbours = objects.choose(None, Neighbours::Using(HashSet::new()));
    assert_travels(&with_neighbours, "Cluster/a", identity);
}

#[test]
fn a_global_identity_is_copied_with_its_secret_beside_the_provider() {
    let secret = json!({"spec": {"secretRef": {"name": "cloud", "namespace": "box-system"}}});
    let objects = Objects::default()
        .plain("Cluster/a", &[])
        .with("GlobalIdentity/cloud", &[], secret)
        .plain("Secret/cloud@box-system", &[])
        .labelled("Secret/marked@box-system", MOVE_LABEL, "")
        .plain("Secret/webhook@box-system", &[]);
    let copied = "GlobalIdentity/cloud Secret/cloud@box-system Secret/marked@box-system";
    assert_travels(&objects.named("a"), "Cluster/a", copied);
}

#[test]
fn a_referenced_secret_is_copied_but_never_from_another_namespace() {
    let spec = json!({"secretRef": {"name": "near"}, "clientSecret": {"name": "far", "namespace": "box-system"}});
    let set = Objects::default()
        .with("Cluster/a", &[], json!({"spec": spec}))
        .plain("Secret/near", &[])
        .plain("Secret/far@box-system", &[])
        .whole_namespace();
    assert_travels(&set, "Cluster/a", "Secret/near");
    assert_eq!(
        left_behind(&set),
        ["Secret/far: cluster.cluster.x-k8s.io/a refers to it"]
    );
}

#[test]
fn a_secret_that_a_staying_cluster_names_is_only_copied() {
    let objects = Objects::default()
        .plain("Cluster/a", &[])
        .plain("Secret/login", &["Cluster/a"])
        .with("Cluster/b", &[], with_identity("Secret", "login"));
    assert_travels(&objects.named("a"), "Cluster/a", "Secret/login");
}

#[test]
fn labels_on_objects_and_on_kinds_make_them_travel() {
    let objects = Objects::default()
        .plain("Cluster/a", &[])
        .labelled("ConfigMap/alone", MOVE_LABEL, "")
        .plain("ConfigMap/below-alone", &["ConfigMap/alone"])
        .labelled("ConfigMap/head", HIERARCHY_LABEL, "")
        .plain("ConfigMap/below-head", &["ConfigMap/head"])
        .plain("Host/spare", &[]);
    let labelled = "ConfigMap/alone ConfigMap/head ConfigMap/below-head";
    assert_travels(
        &objects.whole_namespace(),
        &format!("Cluster/a Host/spare {labelled}"),
        "",
    );

    let named = objects.named("a");
    assert_travels(&named, "Cluster/a", labelled);
    assert_eq!(
        left_behind(&named),
        ["Host/spare: the named Clusters do not use it"]
    );
}

#[test]
fn a_resource_set_is_copied_for_the_named_clusters_that_it_selects() {
    let selecting = |cni: &str| json!({"spec": {"clusterSelector": {"matchLabels": {"cni": cni}}}});
    let objects = Objects::default()
        .labelled("Cluster/a", "cni", "calico")
        .with("ClusterResourceSet/calico", &[], selecting("calico"))
        .plain("ConfigMap/calico", &["ClusterResourceSet/calico"])
        .with("ClusterResourceSet/cilium", &[], selecting("cilium"))
        .with(
            "ClusterResourceSetBinding/a",
            &[],
            json!({"spec": {"clusterName": "a"}}),
        );
    assert_travels(
        &objects.named("a"),
        "Cluster/a ClusterResourceSetBinding/a",
        "ClusterResourceSet/calico ConfigMap/calico",
    );
}

#[test]
fn owners_in_a_cycle_travel_together_and_a_cluster_is_no_part_of_another() {
    let objects = Objects::default()
        .plain("Cluster/a", &["ConfigMap/egg"])
        .plain("ConfigMap/hen", &["Cluster/a", "ConfigMap/egg"])
        .plain("ConfigMap/egg", &["ConfigMap/hen"])
        .plain("Cluster/child", &["Cluster/a"])
        .plain("ConfigMap/loop", &["ConfigMap/loop"]);
    assert_travels(
        &objects.named("a"),
        "Cluster/a ConfigMap/hen ConfigMap/egg",
        "",
    );
}

#[test]
fn what_is_left_behind_is_named_with_its_reason() {
    let spec = json!({
        "issuerRef": {"apiGroup": "cert-manager.io", "kind": "Issuer", "name": "ca"},
        "secretRef": {"name": "absent"},
    });
    let set = Objects::default()
        .with(
            "Cluster/a",
            &["ServiceAccount/maker"],
            json!({"spec": spec}),
        )
        .labelled("ConfigMap/loose", CLUSTER_NAME_LABEL, "a")
        .labelled("ConfigMap/other", CLUSTER_NAME_LABEL, "b")
        .named("a");
    assert_eq!(
        left_behind(&set),
        [
            "ConfigMap/loose: it has the label of Cluster `a`, which does not own it",
            "ServiceAccount/maker: it owns cluster.cluster.x-k8s.io/a, and may create that again",
            "Issuer/ca: cluster.cluster.x-k8s.io/a refers to it",
        ]
    );
}

#[test]
fn a_member_that_must_stay_keeps_what_it_owns_unless_that_is_a_clusters() {
    let set = Objects::default()
        .plain("Cluster/a", &[])
        .plain("ClusterResourceSet/cni", &[])
        .plain("ConfigMap/cni", &["ClusterResourceSet/cni"])
        .plain("ConfigMap/both", &["ClusterResourceSet/cni", "Cluster/a"])
        .whole_namespace();
    let kept = set.graph.select(|node| node.kind() == "ClusterResourceSet");
    let leaving = set.uids(&set.leaving_without(&kept));
    assert_eq!(Vec::from_iter(leaving), ["Cluster/a", "ConfigMap/both"]);
}
