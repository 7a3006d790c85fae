use serde_json::{Value, json};

use super::*;
use crate::capi::provider::testing::{self, Clusterctl, failure, release_in, variables};
use crate::capi::provider::{CORE_LABEL, known};
use crate::yaml;

fn demo() -> Provider {
    Provider::parse("infrastructure-demo").unwrap()
}

async fn render(provider: &Provider) -> RenderedComponents {
    let components = release_in(testing::testdata(), provider)
        .await
        .components()
        .await
        .unwrap();
    components
        .render(&variables(&[("DEMO_REGION", "north")]), &Images::default())
        .unwrap()
}

fn of_kind<'a>(objects: &'a [Object], kind: &str) -> &'a Value {
    objects.iter().find(|object| object.kind() == kind).unwrap()
}

#[test]
async fn another_namespace_reaches_every_reference() {
    let objects = render(&Provider {
        namespace: Some("bar".into()),
        ..demo()
    })
    .await
    .objects;
    assert_eq!(
        [objects[0].name(), objects[1].text("/spec/dnsNames/0")],
        ["bar", "hook.bar.svc"]
    );
    for object in &objects {
        assert!(
            !object.to_string().contains("demo-system"),
            "{}",
            object.value
        );
        assert_eq!(object.label(PROVIDER_LABEL), Some("infrastructure-demo"));
        assert_eq!(
            object.namespace() == "bar",
            matches!(object.kind(), "Deployment" | "Certificate"),
            "{}",
            object.id()
        );
    }
    assert_eq!(
        of_kind(&objects, "ClusterRoleBinding")["subjects"][1],
        json!({"kind": "Group", "name": "demo"})
    );
}

#[test]
async fn watch_namespace_replaces_the_managers_flag() {
    let rendered = render(&Provider {
        watch_namespace: Some("team-a".into()),
        ..demo()
    })
    .await;
    let arguments =
        of_kind(&rendered.objects, "Deployment").items("/spec/template/spec/containers/0/args");
    assert_eq!(
        arguments,
        ["--gate=false", "--region=north", "--namespace=team-a"]
    );
    assert_eq!(rendered.namespace, "demo-system");
}

#[test]
fn a_file_needs_exactly_one_namespace() {
    let render = |provider, text: &str| {
        let components = Components {
            gates: Vec::new(),
            published: text.into(),
            provider,
            text: Text::parse("c.yaml", text).unwrap(),
        };
        components.render(&Variables::default(), &Images::default())
    };
    let (namespace, other) = (
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n",
        "apiVersion: v1\nkind: Secret\n",
    );
    let error = failure(render(demo(), &format!("{namespace}---\n{namespace}")));
    assert!(
        error.starts_with("infrastructure-demo: c.yaml:5: a components file may hold only one"),
        "{error}"
    );
    assert!(failure(render(demo(), other)).contains("give the provider a `namespace`"));
    let added = render(
        Provider {
            namespace: Some("b".into()),
            ..demo()
        },
        other,
    )
    .unwrap()
    .objects;
    assert_eq!(
        [added[0].kind(), added[0].name(), added[1].namespace()],
        ["Namespace", "b", "b"]
    );
}

#[test]
async fn cert_manager_is_marked_as_clusterctl_marks_it() {
    let Some(data) = testing::shared_data() else {
        return;
    };
    let file = testing::catalog_of(data)
        .await
        .unwrap()
        .cert_manager()
        .await
        .unwrap();
    let objects = file.render(
        &serde_json::from_value(json!({"cert-manager": {"repository": "mirror"}})).unwrap(),
    );
    let objects = objects.unwrap();
    for object in &objects {
        assert_eq!(object.label(CORE_LABEL), Some("cert-manager"));
        assert_eq!(
            object.annotation("cert-manager.clusterctl.cluster.x-k8s.io/version"),
            Some("v1.18.0")
        );
    }
    assert!(
        objects
            .iter()
            .any(|object| object.namespace() == "kube-system")
    );
    assert!(
        objects
            .iter()
            .flat_map(|object| crate::transform::used_by(object))
            .any(|image| image == "mirror/cert-manager-webhook:v1.18.0")
    );
}

/// clusterctl passes some kinds through Go's types, which add and drop empty fields that mean nothing.
fn without_empty_fields(mut object: Value) -> Value {
    object.remove_at(&["metadata", "creationTimestamp"]);
    if object.is_crd() || object.is("apps", "Deployment") {
        object.remove_at(&["status"]);
    }
    if object.is_crd() && object["spec"]["preserveUnknownFields"] == false {
        object.remove_at(&["spec", "preserveUnknownFields"]);
    }
    if object.is("apps", "Deployment") {
        drop_empty(&mut object);
    }
    object
}

fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty(field);
            ![json!(null), json!(""), json!({})].contains(field)
        }),
        _ => {}
    }
}

#[test]
async fn every_real_release_renders_as_clusterctl_renders_it() {
    let (Some(data), Some(clusterctl)) = (testing::shared_data(), Clusterctl::find()) else {
        return;
    };
    let repository = data.join("providers");
    let images =
        json!({"all": {"repository": "mirror.example.com/capi"}, "cluster-api": {"tag": "dev"}});
    let mut compared = 0;
    for (label, version) in testing::releases_in(&repository) {
        let provider = Provider::parse(&format!("{label}:{version}")).unwrap();
        let file = repository
            .join(&label)
            .join(&version)
            .join(known::components_file(&provider.label));
        if !file.exists() {
            continue;
        }
        let (name, kind) = (provider.label.name(), provider.label.kind().as_str());
        let flag = label.strip_suffix(&format!("-{name}")).unwrap_or("core");
        let text = Text::parse(&label, &yaml::read_text(&file).unwrap()).unwrap();
        let required = text
            .variables()
            .into_iter()
            .filter(|variable| variable.default.is_none());
        let mut values: Values = required
            .map(|variable| (variable.name, "dmFsdWU=".into()))
            .collect();
        values.insert(
            "AWS_CONTROLLER_IAM_ROLE".into(),
            "arn:aws:iam::1:role/x".into(),
        );
        for (namespace, images) in [(None, json!({})), (Some("elsewhere"), images.clone())] {
            clusterctl.configure(
                json!({"providers": [{"name": name, "type": kind, "url": file}], "images": images}),
            );
            let flags = [
                format!("--{flag}={name}:{version}"),
                format!("--target-namespace={}", namespace.unwrap_or_default()),
            ];
            let theirs = clusterctl
                .run(&["generate", "provider", &flags[0], &flags[1]], &values)
                .unwrap();
            let theirs = yaml::parse_objects(&theirs, "clusterctl").unwrap();

            // Read directly, since releases of a contract that is refused still show how files are rendered.
            let document = Document {
                source: label.clone(),
                bytes: std::fs::read(&file).unwrap(),
            };
            let provider = Provider {
                namespace: namespace.map(String::from),
                ..provider.clone()
            };
            let variables = Variables::default().overridden_by(&values);
            let components = Components::parse(provider, &document).unwrap();
            let ours = components
                .render(&variables, &serde_json::from_value(images).unwrap())
                .unwrap()
                .objects;
            // clusterctl's sort is unstable, so only the Namespace's place is sure.
            assert_eq!([ours[0].kind(), theirs[0].kind()], ["Namespace"; 2]);
            let plain = |mut objects: Vec<Object>| {
                objects.sort_by_key(|object| object.id());
                objects
                    .into_iter()
                    .map(|object| without_empty_fields(object.value))
                    .collect()
            };
            testing::assert_same(&format!("{label} {version}"), plain(ours), plain(theirs));
        }
        compared += 1;
    }
    assert!(compared >= 18, "{compared}");
}
