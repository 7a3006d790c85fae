use serde_json::json;

use super::*;

fn with_spec(spec: Value) -> Value {
    json!({"apiVersion": "infra.test/v1", "kind": "Box", "metadata": {"namespace": "own"}, "spec": spec})
}

#[test]
fn the_shapes_that_providers_use_are_found_and_other_names_are_not() {
    let object = with_spec(json!({
        "clientSecret": {"name": "azure", "namespace": "other"},
        "configMapRef": {"name": "settings"},
        "extraArgs": [{"name": "v", "value": "2"}],
        "files": [{"contentFrom": {"secret": {"name": "file", "key": "a"}}}],
        "identityRef": {"kind": "Identity", "name": "default"},
        "infrastructureRef": {"apiGroup": "infra.test", "kind": "Box", "name": "box"},
        "secretName": "far", "secretNamespace": "other",
        "store": {"secretRef": "aws"},
        "selector": {"apiVersion": "infra.test/v1", "kind": "Box"},
        "variables": [{"name": "credsSecretName", "value": "vsphere"}],
    }));
    let ids = Reference::all_of(&object)
        .into_iter()
        .map(|reference| reference.likely_id().unwrap().qualified());
    let expected = [
        "secret/azure in other",
        "configmap/settings in own",
        "secret/file in own",
        "identity.infra.test/default in own",
        "box.infra.test/box in own",
        "secret/far in other",
        "secret/aws in own",
        "secret/vsphere in own",
    ];
    assert_eq!(ids.collect::<Vec<_>>(), expected);
}

#[test]
fn a_pod_needs_what_its_spec_names_and_not_what_its_variables_say() {
    let object = with_spec(json!({"template": {"spec": {
        "containers": [{
            "name": "web",
            "env": [{"name": "TLS_SECRET", "value": "later"}, {"name": "A", "valueFrom": {"secretKeyRef": {"name": "key"}}}],
            "envFrom": [{"configMapRef": {"name": "env"}}],
        }],
        "imagePullSecrets": [{"name": "pull"}],
        "serviceAccountName": "web",
        "volumes": [{"name": "a", "secret": {"secretName": "tls"}}, {"name": "b", "persistentVolumeClaim": {"claimName": "data"}}],
    }}}));
    let references = Reference::of_pods(&object, PodSpec::of(&object).unwrap());
    let ids = references
        .iter()
        .map(|reference| reference.id().unwrap().to_string());
    let expected = [
        "secret/key",
        "configmap/env",
        "secret/pull",
        "serviceaccount/web",
        "secret/tls",
        "persistentvolumeclaim/data",
    ];
    assert_eq!(Vec::from_iter(ids), expected);
}

#[test]
fn a_class_is_found_in_either_version_of_a_cluster() {
    let class = |topology: Value| {
        let cluster = json!({"apiVersion": "cluster.x-k8s.io/v1", "kind": "Cluster", "metadata": {"namespace": "own"}, "spec": {"topology": topology}});
        class_of(&cluster).map(|id| format!("{}/{}", id.namespace, id.name))
    };
    assert_eq!(class(json!({"class": "a"})).unwrap(), "own/a");
    assert_eq!(
        class(json!({"class": "a", "classNamespace": "b"})).unwrap(),
        "b/a"
    );
    assert_eq!(
        class(json!({"classRef": {"name": "a", "namespace": "b"}})).unwrap(),
        "b/a"
    );
    assert_eq!(class(Value::Null), None);
}

#[test]
fn a_name_in_any_shape_may_mean_an_object_unless_it_says_otherwise() {
    let may_mean = |spec: Value| {
        let id = ObjectId::new("", "ConfigMap", "own", "it");
        Reference::possible_in(&with_spec(spec))
            .iter()
            .any(|reference| reference.may_mean(&id))
    };
    for spec in [
        json!({"configMapRefs": [{"name": "it"}]}),
        json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "it", "key": "a"}}}]}),
        json!({"customHAProxyConfigTemplateRef": {"name": "it"}}),
        json!({"trust": {"name": "it"}}),
        json!({"bundle": "it"}),
        json!({"bundle": "own/it"}),
    ] {
        assert!(may_mean(spec.clone()), "{spec}");
    }
    for spec in [
        json!({"secretRef": {"name": "it"}}),
        json!({"configMapRef": {"name": "it", "namespace": "other"}}),
        json!({"ref": {"kind": "Box", "name": "it"}}),
        json!({"additionalTags": {"team": "it"}}),
    ] {
        assert!(!may_mean(spec.clone()), "{spec}");
    }
}
