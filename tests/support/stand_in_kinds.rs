//! The kinds that the stand-in controllers serve, and a repository of two providers that bring them.

use super::{Cluster, Mixin, dedent, eventually};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contract {
    V1Beta1,
    V1Beta2,
}

const CORE: &str = "cluster-api";
const INFRASTRUCTURE: &str = "infrastructure-stand-in";
/// Each kind with what precedes `cluster.x-k8s.io` in its group.
const KINDS: [(&str, &str); 9] = [
    ("Cluster", ""),
    ("ClusterClass", ""),
    ("MachineDeployment", ""),
    ("Machine", ""),
    ("ClusterResourceSet", "addons."),
    ("StandInControlPlane", "controlplane."),
    ("StandInCluster", "infrastructure."),
    ("StandInMachineTemplate", "infrastructure."),
    ("StandInIdentity", "infrastructure."),
];

impl Contract {
    pub fn name(self) -> &'static str {
        if self == Self::V1Beta1 {
            "v1beta1"
        } else {
            "v1beta2"
        }
    }

    pub fn api_version(self, kind: &str) -> String {
        if ["Secret", "ConfigMap"].contains(&kind) {
            "v1".into()
        } else {
            format!("{}/{}", group(kind), self.name())
        }
    }

    pub(super) fn collection(self, kind: &str, namespace: &str) -> String {
        let root = if self.api_version(kind) == "v1" {
            "api"
        } else {
            "apis"
        };
        format!(
            "/{root}/{}/namespaces/{namespace}/{}",
            self.api_version(kind),
            plural(kind)
        )
    }

    pub(super) fn reference(self, kind: &str, name: &str) -> Value {
        match self {
            Self::V1Beta1 => {
                json!({"apiVersion": self.api_version(kind), "kind": kind, "name": name})
            }
            Self::V1Beta2 => json!({"apiGroup": group(kind), "kind": kind, "name": name}),
        }
    }

    /// Installs both providers, as clusterctl would leave them.
    pub fn install(self, cluster: &Cluster) {
        cluster.create(&crd("clusterctl.cluster.x-k8s.io", "Provider", "v1alpha3"));
        for (label, name, kind) in [
            (CORE, CORE, "CoreProvider"),
            (INFRASTRUCTURE, "stand-in", "InfrastructureProvider"),
        ] {
            self.components(label)
                .iter()
                .for_each(|object| _ = cluster.create(object));
            cluster.create(&json!({
                "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Provider",
                "metadata": {"name": label, "namespace": label}, "providerName": name, "type": kind, "version": "v1.0.0",
            }));
        }
        KINDS
            .iter()
            .for_each(|(kind, _)| await_served(cluster, &self.api_version(kind), kind));
    }

    /// After `install`: leaves the infrastructure provider as cluster-api-operator would, outside the inventory.
    pub fn hand_to_operator(cluster: &Cluster) {
        let inventory = format!(
            "/apis/clusterctl.cluster.x-k8s.io/v1alpha3/namespaces/{INFRASTRUCTURE}/providers"
        );
        cluster
            .delete(&format!("{inventory}/{INFRASTRUCTURE}"))
            .success();
        let (api_version, kind) = (
            "operator.cluster.x-k8s.io/v1alpha2",
            "InfrastructureProvider",
        );
        cluster.create(&crd("operator.cluster.x-k8s.io", kind, "v1alpha2"));
        await_served(cluster, api_version, kind);
        cluster.create(&json!({
            "apiVersion": api_version, "kind": kind,
            "metadata": {"name": "stand-in", "namespace": INFRASTRUCTURE}, "spec": {"version": "v1.0.0"},
        }));
    }

    /// Writes `repository/`, with v1.0.0 of `cluster-api` and of `infrastructure-stand-in`. The latter has a default
    /// template, and the flavor `topology` with its class.
    pub fn write_repository(self, mixin: &Mixin) {
        let metadata = json!({
            "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Metadata",
            "releaseSeries": [{"major": 1, "minor": 0, "contract": self.name()}],
        });
        let write = |label: &str, file: &str, text: String| {
            mixin.write(&format!("repository/{label}/v1.0.0/{file}"), text)
        };
        for (label, file) in [
            (CORE, "core-components.yaml"),
            (INFRASTRUCTURE, "infrastructure-components.yaml"),
        ] {
            write(label, "metadata.yaml", metadata.to_string());
            write(
                label,
                file,
                self.components(label)
                    .iter()
                    .map(|object| format!("---\n{object}\n"))
                    .collect(),
            );
        }
        write(INFRASTRUCTURE, "cluster-template.yaml", self.template());
        write(
            INFRASTRUCTURE,
            "cluster-template-topology.yaml",
            self.topology_template(),
        );
        write(INFRASTRUCTURE, "clusterclass-small.yaml", self.class());
    }

    fn components(self, label: &str) -> Vec<Value> {
        let kinds = KINDS
            .iter()
            .filter(|(kind, _)| kind.starts_with("StandIn") == (label == INFRASTRUCTURE));
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": label}});
        kinds
            .map(|(kind, _)| crd(&group(kind), kind, self.name()))
            .chain([namespace])
            .collect()
    }

    /// Like AWS's, it has add-ons with fixed names that select clusters by a label.
    pub fn template(self) -> String {
        let (version, machines) = (
            self.name(),
            self.reference("StandInMachineTemplate", "${CLUSTER_NAME}${SUFFIX:=-a}"),
        );
        let [infrastructure, plane] = ["StandInCluster", "StandInControlPlane"]
            .map(|it| self.reference(it, "${CLUSTER_NAME}"));
        dedent(&format!(
            r#"
            apiVersion: cluster.x-k8s.io/{version}
            kind: Cluster
            metadata:
              name: ${{CLUSTER_NAME}}
              labels: {{network: basic}}
            spec:
              clusterNetwork:
                pods:
                  cidrBlocks: ${{POD_CIDR:=["10.0.0.0/16"]}}
              infrastructureRef: {infrastructure}
              controlPlaneRef: {plane}
            ---
            apiVersion: infrastructure.cluster.x-k8s.io/{version}
            kind: StandInCluster
            metadata:
              name: ${{CLUSTER_NAME}}
            spec:
              region: ${{REGION}}
              secretName: ${{CLUSTER_NAME}}-credentials
            ---
            apiVersion: v1
            kind: Secret
            metadata:
              name: ${{CLUSTER_NAME}}-credentials
              labels: {{clusterctl.cluster.x-k8s.io/move: ""}}
            stringData:
              password: ${{PASSWORD:=none}}
            ---
            apiVersion: controlplane.cluster.x-k8s.io/{version}
            kind: StandInControlPlane
            metadata:
              name: ${{CLUSTER_NAME}}
            spec:
              replicas: ${{CONTROL_PLANE_MACHINE_COUNT}}
              version: ${{KUBERNETES_VERSION}}
            ---
            apiVersion: cluster.x-k8s.io/{version}
            kind: MachineDeployment
            metadata:
              name: ${{CLUSTER_NAME}}-md-0
            spec:
              clusterName: ${{CLUSTER_NAME}}
              replicas: ${{WORKER_MACHINE_COUNT}}
              template:
                spec:
                  version: ${{KUBERNETES_VERSION}}
                  infrastructureRef: {machines}
            ---
            apiVersion: infrastructure.cluster.x-k8s.io/{version}
            kind: StandInMachineTemplate
            metadata:
              name: ${{CLUSTER_NAME}}${{SUFFIX:=-a}}
            spec:
              size: ${{SIZE:=small}}
            ---
            apiVersion: addons.cluster.x-k8s.io/{version}
            kind: ClusterResourceSet
            metadata: {{name: network}}
            spec:
              clusterSelector: {{matchLabels: {{network: basic}}}}
              resources: [{{kind: ConfigMap, name: network}}]
            ---
            apiVersion: v1
            kind: ConfigMap
            metadata: {{name: network}}
            data: {{plugin: basic}}
            "#
        ))
    }

    fn topology_template(self) -> String {
        let (version, class) = (
            self.name(),
            if self == Self::V1Beta1 {
                "class: small"
            } else {
                "classRef: {name: small}"
            },
        );
        dedent(&format!(
            r#"
            apiVersion: cluster.x-k8s.io/{version}
            kind: Cluster
            metadata:
              name: ${{CLUSTER_NAME}}
            spec:
              topology:
                {class}
                version: ${{KUBERNETES_VERSION}}
                controlPlane:
                  replicas: ${{CONTROL_PLANE_MACHINE_COUNT}}
                workers:
                  machineDeployments:
                    - name: md-0
                      replicas: ${{WORKER_MACHINE_COUNT}}
                    - name: md-1
                      replicas: ${{WORKER_MACHINE_COUNT}}
            "#
        ))
    }

    fn class(self) -> String {
        let template = json!({"apiVersion": self.api_version("StandInMachineTemplate"), "kind": "StandInMachineTemplate"});
        let (mut reference, mut machines) = (template.clone(), template);
        reference["name"] = "small".into();
        (machines["metadata"], machines["spec"]) =
            (json!({"name": "small"}), json!({"size": "${SIZE:=small}"}));
        let class = json!({
            "apiVersion": self.api_version("ClusterClass"), "kind": "ClusterClass", "metadata": {"name": "small"},
            "spec": {"controlPlane": {"machineInfrastructure": {"templateRef": reference}}},
        });
        format!("{class}\n---\n{machines}\n")
    }
}

fn await_served(cluster: &Cluster, api_version: &str, kind: &str) {
    eventually("the kind is served", || {
        let served = cluster
            .get_path(&format!("/apis/{api_version}"))
            .unwrap_or_default();
        served["resources"]
            .as_array()
            .is_some_and(|all| all.iter().any(|one| one["kind"] == kind))
    });
}

fn group(kind: &str) -> String {
    format!(
        "{}cluster.x-k8s.io",
        KINDS.iter().find(|known| known.0 == kind).unwrap().1
    )
}

fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
        .replace("sss", "sses")
        .replace("tys", "ties")
}

fn crd(group: &str, kind: &str, version: &str) -> Value {
    let mut schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    if kind == "StandInMachineTemplate" {
        schema["properties"] = json!({"spec": {
            "type": "object", "properties": {"size": {"type": "string"}},
            "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "it is immutable"}],
        }});
    }
    let labels =
        json!({"clusterctl.cluster.x-k8s.io": "", format!("cluster.x-k8s.io/{version}"): version});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", plural(kind)), "labels": labels},
        "spec": {
            "group": group, "names": {"kind": kind, "plural": plural(kind)},
            "scope": if kind == "StandInIdentity" { "Cluster" } else { "Namespaced" },
            "versions": [{
                "name": version, "served": true, "storage": true,
                "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
