//! Going back and forth between the real Go mixin and this one.

use std::sync::Once;

use serde_json::{Map, Value};

use super::client::{MIXIN, copy_folder};
use crate::support::{Cluster, Mixin, peer, project_path};

const KINDS: [&str; 6] = [
    "secret",
    "configmap",
    "serviceaccount",
    "deployment",
    "service",
    "widgets.swap.example.com",
];
const WIDGETS: &str = "
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.swap.example.com}
    spec:
      group: swap.example.com
      names: {kind: Widget, plural: widgets}
      scope: Namespaced
      versions:
        - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";

/// A namespace's objects, field managers included, without what differs from one namespace or moment to the next.
fn objects(cluster: &Cluster, namespace: &str) -> Value {
    let mut all = Map::new();
    for kind in KINDS {
        for object in cluster.list(kind, namespace) {
            let mut object: Value =
                serde_json::from_str(&object.to_string().replace(namespace, "NAMESPACE")).unwrap();
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.retain(|key, _| {
                !["uid", "resourceVersion", "creationTimestamp"].contains(&key.as_str())
            });
            if let Some(Value::Array(managers)) = metadata.get_mut("managedFields") {
                managers
                    .iter_mut()
                    .for_each(|manager| manager["time"] = Value::Null);
                managers.sort_by_key(|manager| manager["manager"].to_string());
            }
            all.insert(
                format!("{kind} {}", metadata["name"].as_str().unwrap()),
                object,
            );
        }
    }
    all.into()
}

/// Runs the steps with the Go mixin alone, then taking turns from either side. Each must leave the same objects.
fn assert_interchangeable(steps: &[(&str, &str)]) {
    static DEFINED: Once = Once::new();
    let (Some(go), this) = (peer("go-mixin"), std::path::Path::new(MIXIN)) else {
        return;
    };
    let cluster = Cluster::shared();
    DEFINED.call_once(|| {
        cluster.apply(WIDGETS);
        cluster.kubectl(&[
            "wait",
            "--for=condition=Established",
            "--timeout=5m",
            "crd/widgets.swap.example.com",
        ]);
    });
    let history = |programs: [&std::path::Path; 2]| {
        let (namespace, mut sandbox) = (
            cluster.namespace(),
            Mixin::on(cluster).env("PORTER_TELEMETRY_ENABLED", "false"),
        );
        copy_folder(
            &project_path("testdata/go-mixin"),
            &sandbox.path(""),
            "--archive",
        );
        let mut states = Vec::new();
        for ((action, fields), program) in steps.iter().zip(programs.iter().cycle()) {
            sandbox = sandbox.program(program);
            sandbox
                .step(action, format!("{{namespace: {namespace}, {fields}}}"))
                .success();
            states.push(objects(cluster, &namespace));
        }
        states
    };
    let expected = history([&go, &go]);
    assert!(expected[0].as_object().unwrap().len() > 5 && expected[0] != expected[1]);
    let mut differences = Vec::new();
    for (first, programs) in [("the Go mixin", [&go, this]), ("this mixin", [this, &go])] {
        for ((step, expected), found) in steps.iter().zip(&expected).zip(history(programs)) {
            let patch = json_patch::diff(expected, &found);
            if !patch.is_empty() {
                differences.push(format!("with {first} first, after {step:?}: {patch}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn either_mixin_carries_on_where_the_other_left_off() {
    assert_interchangeable(&[
        ("install", "manifests: [first], wait: true"),
        ("upgrade", "manifests: [second]"),
        ("upgrade", "manifests: [second]"),
        ("restore", "manifests: [first/widget.json], validate: false"),
        ("uninstall", "manifests: [second], timeout: 300"),
    ]);
}

#[test]
fn both_mixins_select_and_prune_the_same_objects() {
    assert_interchangeable(&[
        ("install", "manifests: [first]"),
        (
            "upgrade",
            "manifests: [second], selector: app=web, prune: true",
        ),
        (
            "uninstall",
            "manifests: [first], selector: 'app notin (web)', force: true",
        ),
    ]);
}

#[test]
fn both_mixins_record_the_same_command() {
    assert_interchangeable(&[
        (
            "install",
            "manifests: [first/], record: true, context: test",
        ),
        (
            "upgrade",
            "manifests: [second/objects.yaml], record: true, selector: app=web, wait: false",
        ),
        (
            "upgrade",
            "manifests: [second], record: true, force: true, timeout: 300, validate: false",
        ),
        (
            "upgrade",
            "manifests: [./second], record: true, selector: app=web, prune: true, gracePeriod: 5",
        ),
    ]);
}

#[test]
fn both_mixins_keep_a_recorded_command_up_to_date() {
    assert_interchangeable(&[
        ("install", "manifests: [first], record: true"),
        ("upgrade", "manifests: [second]"),
    ]);
}
