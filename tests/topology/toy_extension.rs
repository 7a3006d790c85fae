//! The project's own runtime extension, and the class that calls it.

use base64::prelude::*;
use serde_json::{Value, json};

use super::toys::*;
use crate::support::{Response, Server};

/// The toy class with one more patch, served by the ExtensionConfig `name`, and a Cluster that uses it.
pub fn extended(name: &str) -> String {
    let patch = json!({"name": "outside", "external": {
        "discoverVariablesExtension": format!("variables.{name}"),
        "generatePatchesExtension": format!("patches.{name}"),
        "validateTopologyExtension": format!("check.{name}"),
        "settings": {"from": "patch"},
    }});
    format!("{}    - {patch}\n{}", class(), file("cluster.yaml"))
}

pub fn extension_config(name: &str, namespace: &str, client_config: Value) -> String {
    let spec = json!({
        "clientConfig": client_config,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "settings": {"from": "config", "kept": "yes"},
    });
    format!(
        "---\napiVersion: runtime.cluster.x-k8s.io/v1beta2\nkind: ExtensionConfig\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

/// The toy extension's reply. It paints machines in the variable `colour`, and has lifecycle hooks.
pub fn answer(request: &Value, policy: &str) -> Value {
    let mut reply = json!({"status": "Success"});
    match request["kind"].as_str().unwrap() {
        "DiscoveryRequest" => {
            let handlers = [
                ("variables", "DiscoverVariables"),
                ("patches", "GeneratePatches"),
                ("check", "ValidateTopology"),
                ("before-create", "BeforeClusterCreate"),
                ("before-upgrade", "BeforeClusterUpgrade"),
                ("before-delete", "BeforeClusterDelete"),
            ];
            let describe = |(name, hook)| {
                let hook =
                    json!({"apiVersion": "hooks.runtime.cluster.x-k8s.io/v1alpha1", "hook": hook});
                json!({"name": name, "requestHook": hook, "failurePolicy": policy, "timeoutSeconds": 25})
            };
            reply["handlers"] = json!(handlers.map(describe));
        }
        "DiscoverVariablesRequest" => {
            let schema = json!({"openAPIV3Schema": {"type": "string", "default": "red"}});
            reply["variables"] = json!([{"name": "colour", "required": false, "schema": schema}]);
        }
        "GeneratePatchesRequest" => {
            let colour = request["variables"]
                .as_array()
                .unwrap()
                .iter()
                .find(|variable| variable["name"] == "colour");
            let colour = colour.map(|variable| &variable["value"]);
            let patch = |item: &Value| {
                let (kind, patch) = match item["object"]["kind"].as_str()? {
                    "ToyMachineTemplate" => (
                        "JSONPatch",
                        json!([{"op": "add", "path": "/spec/template/spec/colour", "value": colour}]),
                    ),
                    "ToyClusterTemplate" | "ToyConfigTemplate" => (
                        "JSONMergePatch",
                        json!({"metadata": {"name": "no", "labels": {"outer": "x"}}, "spec": {"template": {"spec": {"firewall": null}}}}),
                    ),
                    _ => return None,
                };
                Some(
                    json!({"uid": item["uid"], "patchType": kind, "patch": BASE64_STANDARD.encode(patch.to_string())}),
                )
            };
            reply["items"] = request["items"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(patch)
                .collect();
        }
        _ => {}
    }
    reply
}

pub fn extension() -> Server {
    Server::https(|request| Response::json(&answer(&request.json(), "Fail")))
}

/// The first ValidateTopology request that `server` got, as one comparable entry for the Cluster and one per item.
pub fn comparable_request(server: &Server, generated: &[Value], namespace: &str) -> Vec<Value> {
    let request = server
        .requests()
        .into_iter()
        .find(|request| request.path().contains("validatetopology"))
        .unwrap();
    let mut body = masked(&request.json(), generated, namespace);
    let mut entries = body["items"].take().as_array().unwrap().clone();
    entries.sort_by_key(|item| item["holderReference"].to_string());
    entries.push(body);
    for entry in &mut entries {
        if let Some(object) = entry.get_mut("object") {
            *object = essence(object);
        }
        let variables = entry["variables"].as_array().cloned().unwrap_or_default();
        let by_name = variables.into_iter().map(|one| {
            (
                one["name"].as_str().unwrap().to_owned(),
                one["value"].clone(),
            )
        });
        entry["variables"] = by_name.collect();
        if let Some(uid) = entry.pointer_mut("/variables/builtin/cluster/uid") {
            *uid = "UID".into();
        }
    }
    entries.push(json!({"target": request.target}));
    entries
}
