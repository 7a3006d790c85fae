//! Small objects for tests, and a workplace to apply them in.

use super::{Cluster, Mixin, Outcome, Running, Server, unique, yaml};
use serde_json::{Value, json};

/// A namespace of the shared cluster, with a mixin whose kubeconfig points there.
pub struct Site {
    pub cluster: &'static Cluster,
    pub namespace: String,
    pub mixin: Mixin,
}

impl Site {
    pub fn new() -> Self {
        Self::on(Cluster::shared())
    }

    pub fn on(cluster: &'static Cluster) -> Self {
        let namespace = cluster.namespace();
        let mixin = Mixin::on(cluster)
            .kubeconfig(cluster.kubeconfig_with_token(&cluster.token(), &namespace));
        Self {
            cluster,
            namespace,
            mixin,
        }
    }

    pub fn with(self, change: impl FnOnce(Mixin) -> Mixin) -> Self {
        Self {
            mixin: change(self.mixin),
            ..self
        }
    }

    /// Writes `app.yaml`, each object on a line of its own: the Nth is on line 2N.
    pub fn write(&self, objects: &[Value]) {
        self.mixin.write(
            "app.yaml",
            objects
                .iter()
                .map(|object| format!("---\n{object}\n"))
                .collect::<String>(),
        );
    }

    /// Runs a step on `objects`. `fields` are its other fields, as in a YAML flow map.
    pub fn run(&self, action: &str, objects: &[Value], fields: &str) -> Outcome {
        self.spawn(action, objects, fields).wait()
    }

    pub fn spawn(&self, action: &str, objects: &[Value], fields: &str) -> Running {
        self.write(objects);
        self.mixin
            .spawn_step(action, format!("{{manifests: [app.yaml], {fields}}}"))
    }

    /// `plan -o json` for the same.
    pub fn plan(&self, action: &str, objects: &[Value], fields: &str) -> Outcome {
        self.write(objects);
        self.mixin.run(
            &["plan", "-o", "json"],
            format!("{action}: [{{kubernetes: {{manifests: [app.yaml], {fields}}}}}]"),
        )
    }

    pub fn get(&self, object: &str) -> Option<Value> {
        self.cluster.get(object, &self.namespace)
    }

    /// It exists, and is not being deleted.
    pub fn is_present(&self, object: &str) -> bool {
        self.get(object)
            .is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null())
    }

    #[track_caller]
    pub fn live(&self, object: &str) -> Value {
        self.get(object)
            .unwrap_or_else(|| panic!("{object} does not exist"))
    }

    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        self.cluster
            .patch(&self.cluster.path(object, &self.namespace), &patch)
            .success();
    }

    pub fn set_status(&self, object: &str, status: Value) {
        self.cluster.set_status(object, &self.namespace, status);
    }

    /// A validating webhook on the creates and updates of `resources` in this namespace.
    pub fn webhook(&self, server: &Server, group: &str, resources: &[&str]) -> Value {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": self.namespace},
            "webhooks": [{
                "name": "check.example.test", "clientConfig": server.client_config(),
                "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
                "rules": [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources}],
            }],
        })
    }
}

/// `API_VERSION/KIND` with a name and more `fields`, as in a YAML flow map.
pub fn object(kind: &str, name: &str, fields: &str) -> Value {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    changed(
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
        fields,
    )
}

/// `object` with `fields` merged in.
pub fn changed(mut object: Value, fields: &str) -> Value {
    json_patch::merge(&mut object, &yaml(&format!("{{{fields}}}")));
    object
}

pub fn config_map(name: &str, data: &str) -> Value {
    object("v1/ConfigMap", name, &format!("data: {{{data}}}"))
}

pub fn deployment(name: &str, image: &str) -> Value {
    let pod = format!(
        "{{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: main, image: {image}}}]}}}}"
    );
    object(
        "apps/v1/Deployment",
        name,
        &format!("spec: {{selector: {{matchLabels: {{app: {name}}}}}, template: {pod}}}"),
    )
}

/// A Deployment whose change from any other `argument` takes a real merge.
pub fn merged_deployment(name: &str, argument: &str) -> Value {
    let mut deployment = deployment(name, argument);
    deployment["spec"]["template"]["spec"]["containers"][0]["args"] = json!([argument]);
    deployment
}

/// A custom kind, `Widget`, in a group of its own.
pub struct Widgets {
    pub group: String,
}

impl Widgets {
    pub fn new() -> Self {
        Self {
            group: format!("{}.example.test", unique("group")),
        }
    }

    /// Its `spec` takes any field.
    pub fn crd(&self) -> Value {
        self.crd_with(
            "Namespaced",
            "{type: object, x-kubernetes-preserve-unknown-fields: true}",
        )
    }

    pub fn crd_with(&self, scope: &str, spec_schema: &str) -> Value {
        let status = "{type: object, x-kubernetes-preserve-unknown-fields: true}";
        let schema = format!(
            "{{openAPIV3Schema: {{type: object, properties: {{spec: {spec_schema}, status: {status}}}}}}}"
        );
        let version = format!(
            "{{name: v1, served: true, storage: true, subresources: {{status: {{}}}}, schema: {schema}}}"
        );
        let spec = format!(
            "spec: {{group: {}, scope: {scope}, names: {{kind: Widget, plural: widgets}}, versions: [{version}]}}",
            self.group
        );
        object(
            "apiextensions.k8s.io/v1/CustomResourceDefinition",
            &format!("widgets.{}", self.group),
            &spec,
        )
    }

    pub fn one(&self, name: &str, fields: &str) -> Value {
        object(&format!("{}/v1/Widget", self.group), name, fields)
    }

    /// For `get`.
    pub fn named(&self, name: &str) -> String {
        format!("widgets.{}/{name}", self.group)
    }

    pub fn crd_name(&self) -> String {
        format!(
            "customresourcedefinitions.apiextensions.k8s.io/widgets.{}",
            self.group
        )
    }
}

/// An object without what differs between two that were written alike.
pub fn comparable(object: &Value) -> Value {
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("\0");
    let mut object: Value =
        serde_json::from_str(&object.to_string().replace(namespace, "NAMESPACE")).unwrap();
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| {
        ![
            "uid",
            "resourceVersion",
            "creationTimestamp",
            "generation",
            "managedFields",
        ]
        .contains(&key.as_str())
    });
    object
}

/// Reports every Deployment as rolled out, as its controller would once its pods ran.
pub fn roll_out_deployments(cluster: &Cluster) {
    let list = cluster.get_path("/apis/apps/v1/deployments").unwrap();
    for deployment in list["items"].as_array().unwrap() {
        let (generation, replicas) = (
            &deployment["metadata"]["generation"],
            &deployment["spec"]["replicas"],
        );
        if deployment["status"]["observedGeneration"] != *generation {
            let status = json!({
                "observedGeneration": generation, "replicas": replicas, "updatedReplicas": replicas,
                "readyReplicas": replicas, "availableReplicas": replicas,
                "conditions": [{"type": "Available", "status": "True"}],
            });
            let [namespace, name] =
                ["namespace", "name"].map(|key| deployment["metadata"][key].as_str().unwrap());
            let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}/status");
            cluster.patch(&path, &json!({"status": status}));
        }
    }
}
