use super::fixture::Management;

const WEBHOOK: &str = "validatingwebhookconfiguration/foo";
const SERVED_FROM: &str = "/webhooks/0/clientConfig/service/namespace";

#[test]
fn instances_of_one_provider_need_permission_and_then_live_side_by_side() {
    let it = Management::start();
    it.repository.release("infrastructure-foo", "v1.1.0", "");
    it.repository
        .release_of("v1beta1", "infrastructure-foo", "v0.9.0", |text| text);
    let allow = "allow: [multiple-instances]";
    let first = "{name: 'infrastructure-foo:v1.0.0', watchNamespace: team-a}";
    let second = "{name: 'infrastructure-foo:v1.1.0', namespace: b, watchNamespace: team-b}";
    let again = "{name: 'infrastructure-foo:v1.0.0', namespace: foo-system}";
    it.refuses(
        "install",
        &format!("providers: [{first}, {again}], {allow}"),
    )
    .logs("named twice");
    it.run("install", &format!("providers: [{first}]"))
        .success();
    it.refuses("install", &format!("providers: [{second}]"))
        .logs("`allow: [multiple-instances]`");
    it.refuses(
        "install",
        &format!("providers: [{{name: 'infrastructure-foo:v0.9.0', namespace: c}}], {allow}"),
    )
    .logs("versions of one contract");

    it.run("install", &format!("providers: [{second}], {allow}"))
        .success()
        .logs("the one in `b` supplies");
    assert_eq!(it.field(WEBHOOK, "", SERVED_FROM), "b");
    assert!(
        it.arguments("foo-manager", "b")
            .contains("--namespace=team-b")
    );
    assert_eq!(
        it.field(
            "clusterrolebinding/foo-manager",
            "",
            "/subjects/0/namespace"
        ),
        "foo-system"
    );
    assert_eq!(
        it.field("clusterrolebinding/b-foo-manager", "", "/roleRef/name"),
        "b-foo-aggregate"
    );

    let both = format!("providers: [{first}, {second}], {allow}");
    it.run("upgrade", &format!("providers: [{first}], {allow}"))
        .success();
    assert_eq!(it.field(WEBHOOK, "", SERVED_FROM), "b");
    it.without_writes(|| it.run("upgrade", &both)).success();

    it.refuses("uninstall", "providers: [infrastructure-foo]")
        .logs("give the `namespace`");
    it.uninstall("providers: [{name: infrastructure-foo, namespace: b}], deleteCRDs: true")
        .success();
    assert_eq!(it.field(WEBHOOK, "", SERVED_FROM), "foo-system");
    assert!(!it.has("clusterrole/b-foo-manager", "") && !it.has("deployment/foo-manager", "b"));
    assert!(
        it.has("clusterrole/foo-manager", "")
            && it.has("crd/fooclusters.infrastructure.cluster.x-k8s.io", "")
    );

    it.run("upgrade", &both).success();
    it.uninstall("providers: [{name: infrastructure-foo, namespace: foo-system}]")
        .success();
    assert!(
        !it.has("clusterrole/foo-manager", "")
            && it.has("clusterrole/b-foo-manager", "")
            && it.has(WEBHOOK, "")
    );

    // The only instance is found by its name, and keeps its namespace and what it watches.
    it.without_writes(|| it.run("upgrade", "providers: [infrastructure-foo]"))
        .success();
    it.run(
        "upgrade",
        "providers: [{name: infrastructure-foo, watchNamespace: '*'}]",
    )
    .success();
    assert!(!it.arguments("foo-manager", "b").contains("--namespace"));
}

#[test]
fn providers_share_a_namespace_by_permission_and_never_each_others_objects() {
    let it = Management::start();
    let settings = |value: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{a: {value}}}}}"
        )
    };
    it.repository
        .release("infrastructure-bar", "v1.0.0", &settings("one"));
    it.repository
        .release("infrastructure-baz", "v1.0.0", &settings("two"));
    let step = |names: &[&str]| {
        let entries: Vec<_> = names
            .iter()
            .map(|name| format!("{{name: infrastructure-{name}, namespace: both}}"))
            .collect();
        format!("providers: [{}]", entries.join(", "))
    };
    let allowed = |names: &[&str]| format!("{}, allow: [shared-namespace]", step(names));
    it.refuses("install", &step(&["foo", "bar"]))
        .logs("`allow: [shared-namespace]`");
    it.refuses("install", &allowed(&["bar", "baz"]))
        .logs("each have their own configmap/settings");
    it.run("install", &allowed(&["foo", "bar"]))
        .success()
        .logs("several providers share the namespace `both`");
    for names in [&["foo", "bar"][..], &["foo"], &["bar"]] {
        it.without_writes(|| it.run("upgrade", &allowed(names)))
            .success();
    }
    it.refuses("install", &allowed(&["baz"]))
        .logs("belongs to infrastructure-bar");

    let outcome = it
        .uninstall("providers: [infrastructure-bar], deleteNamespaces: true")
        .success();
    outcome.logs("namespace/both is kept");
    assert!(it.has("deployment/foo-manager", "both") && !it.has("deployment/bar-manager", "both"));
}
