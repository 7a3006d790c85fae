//! The annotations `keep`, `update` and `generate`, and `restartOnChange`. No pod runs, so the tests write statuses.

mod generating;
mod rerunning;
mod restarting;
mod updating;

use serde_json::{Value, json};

use crate::support::*;

const METHODS: [&str; 2] = ["applySet: shop", "applySet: shop, serverSide: true"];

/// With the annotation `kubernetes.porter.sh/NAME`.
fn annotated(mut object: Value, name: &str, value: &str) -> Value {
    object["metadata"]["annotations"][format!("kubernetes.porter.sh/{name}")] = json!(value);
    object
}

/// Runs a command on the manifests that were last written.
fn command(site: &Site, arguments: &[&str], fields: &str) -> Outcome {
    let step = format!("{{manifests: [app.yaml], {fields}}}");
    site.mixin.run(arguments, payload("install", &[&step]))
}

fn generated_secret(fields: &str) -> Value {
    annotated(object("v1/Secret", "db", fields), "generate", "password")
}

/// A Deployment whose container has more `fields`.
fn web(name: &str, fields: &str) -> Value {
    let containers = format!("containers: [{{name: main, image: v1, {fields}}}]");
    let spec = format!("spec: {{template: {{spec: {{{containers}}}}}}}");
    changed(deployment(name, "v1"), &spec)
}
