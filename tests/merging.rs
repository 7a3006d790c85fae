//! An object ends as its manifest says, and others' fields stay.

mod differential;
mod kinds;
mod lists;
mod others;
mod placeholders;
mod server_side;
mod stand_in;

use crate::support::*;
use serde_json::Value;

/// The Deployment `web`, with more fields for its `spec` and its container. Nulls stay.
fn web(spec: &str, container: &str) -> [Value; 1] {
    [yaml(&format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{a: b}}}}, \
         template: {{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{name: main, image: a, {container}}}]}}}}, {spec}}}}}"
    ))]
}

fn container(site: &Site) -> Value {
    site.live("deployment/web")["spec"]["template"]["spec"]["containers"][0].clone()
}

fn kubectl(site: &Site, arguments: &str) {
    site.cluster.kubectl(
        &[
            &["-n", &site.namespace][..],
            &Vec::from_iter(arguments.split(' ')),
        ]
        .concat(),
    );
}

/// Upgrades to one object: the plan foresees the result, it takes one write, and a second run takes none.
#[track_caller]
fn upgrade(site: &Site, name: &str, objects: &[Value], fields: &str) {
    let plan = site.plan("upgrade", objects, fields).success().json();
    let generation = |object: &Value| {
        object["metadata"]["generation"]
            .as_i64()
            .unwrap_or_default()
    };
    let before = site.live(name);
    site.run("upgrade", objects, fields).success();
    let after = site.live(name);
    for part in ["spec", "webhooks"] {
        assert_eq!(
            plan["changes"][0]["object"][part], after[part],
            "the plan was wrong"
        );
    }
    assert!(
        generation(&after) <= generation(&before) + 1,
        "it went through another state"
    );
    let mark = site.cluster.mark();
    site.run("upgrade", objects, fields)
        .success()
        .prints("1 unchanged");
    assert_eq!(mark.writes_in(&site.namespace), []);
}
