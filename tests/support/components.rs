//! Installs a provider's release for a manager that runs as a process instead of a Pod.

use super::{Cluster, Mixin, authority_pem};
use base64::prelude::*;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const VERSION: &str = "v1.14.0";

pub(super) struct Release {
    /// clusterctl's label, which also names the release's folder.
    pub label: &'static str,
    pub file: &'static str,
    pub name: &'static str,
    pub kind: &'static str,
}

impl Release {
    /// Leaves what `clusterctl init` would, without cert-manager. With no `webhook_port`, nothing calls webhooks.
    pub fn install(&self, cluster: &Cluster, data: &Path, webhook_port: Option<u16>) {
        let mut namespace = Value::Null;
        for mut object in read(&self.folder(data).join(self.file)) {
            self.label(&mut object);
            match (object["kind"].as_str().unwrap(), webhook_port) {
                ("Certificate" | "Issuer", _) => continue,
                ("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration", None) => {
                    continue;
                }
                ("CustomResourceDefinition", None) => object["spec"]["conversion"] = Value::Null,
                ("Namespace", _) => namespace = object["metadata"]["name"].clone(),
                (_, Some(port)) => repoint_webhooks(&mut object, port),
                (_, None) => {}
            }
            cluster.create(&object);
            if object["kind"] == "Deployment" {
                let name = format!(
                    "deployment/{}",
                    object["metadata"]["name"].as_str().unwrap()
                );
                cluster.set_status(&name, namespace.as_str().unwrap(), available());
            }
        }
        let mut entry = json!({
            "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Provider",
            "metadata": {"name": self.label, "namespace": namespace, "labels": {"clusterctl.cluster.x-k8s.io/core": "inventory"}},
            "providerName": self.name, "type": self.kind, "version": VERSION,
        });
        self.label(&mut entry);
        cluster.create(&entry);
    }

    /// For the mixin to install: the release without what needs cert-manager, and with no pretended start-up times.
    pub fn publish(&self, data: &Path, mixin: &Mixin) {
        let delay = Regex::new(r#"startupDuration: "\w+""#).unwrap();
        let place = |file: &str| format!("repository/{}/{VERSION}/{file}", self.label);
        for file in std::fs::read_dir(self.folder(data)).unwrap().flatten() {
            let text = std::fs::read_to_string(file.path()).unwrap();
            let text = delay.replace_all(&text, r#"startupDuration: "0s""#);
            mixin.write(&place(file.file_name().to_str().unwrap()), text);
        }
        let mut text = String::new();
        for mut object in read(&self.folder(data).join(self.file)) {
            if object["kind"] == "CustomResourceDefinition" {
                object["spec"]["conversion"] = json!({"strategy": "None"});
                object["metadata"]["annotations"] = json!({});
                // Serving the rest would cost the API server most of a test's time.
                let versions = object["spec"]["versions"].as_array_mut().unwrap();
                versions.retain(|version| version["storage"] == true);
                versions.iter_mut().for_each(drop_descriptions);
            }
            if object["apiVersion"] != "cert-manager.io/v1" && object["webhooks"].is_null() {
                text += &format!("---\n{object}\n");
            }
        }
        let text = text.replace("ClusterTopology=false", "ClusterTopology=true");
        // The name under which a repository has it.
        mixin.write(&place(&self.file.replace("-development", "")), &text);
        mixin.write(&place(self.file), text);
    }

    /// What `publish` leaves out.
    pub fn install_webhooks(&self, cluster: &Cluster, data: &Path, port: u16) {
        for mut object in read(&self.folder(data).join(self.file)) {
            if object["webhooks"].is_array() {
                repoint_webhooks(&mut object, port);
                object["metadata"]["labels"] = Value::Null;
                object["metadata"]["annotations"] = Value::Null;
                cluster.create(&object);
            }
        }
    }

    fn folder(&self, data: &Path) -> PathBuf {
        data.join("providers").join(self.label).join(VERSION)
    }

    fn label(&self, object: &mut Value) {
        object["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = "".into();
        object["metadata"]["labels"]["cluster.x-k8s.io/provider"] = self.label.into();
    }
}

fn drop_descriptions(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.retain(|key, value| key != "description" || !value.is_string());
        fields.values_mut().for_each(drop_descriptions);
    }
}

pub(super) fn install_inventory_kind(cluster: &Cluster, data: &Path) {
    for definition in read(&data.join("inventory-crd/clusterctl-api.yaml")) {
        cluster.create(&definition);
    }
}

pub(super) fn client_config(port: u16, path: &str) -> Value {
    json!({"url": format!("https://127.0.0.1:{port}{path}"), "caBundle": BASE64_STANDARD.encode(authority_pem())})
}

/// The objects of a file, each variable at its default.
pub(super) fn read(file: &Path) -> Vec<Value> {
    static READ: Mutex<BTreeMap<PathBuf, Vec<Value>>> = Mutex::new(BTreeMap::new());
    let mut read = READ.lock().unwrap();
    read.entry(file.into())
        .or_insert_with(|| parse(file))
        .clone()
}

fn parse(file: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(file).unwrap();
    let text = Regex::new(r"\$\{[A-Z_]+:=([^}]*)\}")
        .unwrap()
        .replace_all(&text, "$1");
    let documents = serde_yaml::Deserializer::from_str(&text)
        .map(|document| Value::deserialize(document).unwrap());
    documents.filter(Value::is_object).collect()
}

pub(super) fn repoint_webhooks(object: &mut Value, port: u16) {
    let repoint = |config: &mut Value| {
        *config = client_config(port, config["service"]["path"].as_str().unwrap())
    };
    if let Some(config) = object.pointer_mut("/spec/conversion/webhook/clientConfig") {
        repoint(config);
    }
    for webhook in object
        .get_mut("webhooks")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        repoint(&mut webhook["clientConfig"]);
    }
}

pub(super) fn available() -> Value {
    json!({
        "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    })
}
