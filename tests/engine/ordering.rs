//! The order in which objects are applied and deleted.

use super::*;

fn rendered(objects: &[Value]) -> Vec<String> {
    let mixin = Mixin::offline();
    mixin.write(
        "a.json",
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    );
    let list = mixin
        .run(
            &["render", "-o", "json"],
            payload("install", &["{manifests: [a.json], namespace: shop}"]),
        )
        .success()
        .json();
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn any_order_works_in_one_run() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3 {
        let (site, widgets, namespace) = (Site::new(), Widgets::new(), unique("fresh"));
        let class = format!("{namespace}-class");
        let pod = format!(
            "spec: {{serviceAccountName: runner, priorityClassName: {class}, containers: [{{name: a, image: a}}]}}"
        );
        let mut objects = vec![
            widgets.one("a", ""),
            object("v1/Pod", "named", &pod),
            object(
                "v1/Pod",
                "default-account",
                "spec: {containers: [{name: a, image: a}]}",
            ),
            object("v1/ServiceAccount", "runner", ""),
            object("scheduling.k8s.io/v1/PriorityClass", &class, "value: 1"),
            widgets.crd(),
            object("v1/Namespace", &namespace, ""),
        ];
        random.shuffle(&mut objects);
        site.run("install", &objects, &format!("namespace: {namespace}"))
            .success()
            .prints("7 objects: 7 created");
        site.run(
            "uninstall",
            &objects,
            &format!("namespace: {namespace}, wait: false"),
        )
        .success()
        .prints("7 objects: 7 deleted");
    }
}

#[test]
fn stages_follow_need_and_keep_what_the_written_order_says() {
    let widgets = Widgets::new();
    let hook = |resources: &str, service: &str| {
        let webhook = format!(
            "{{clientConfig: {{service: {{namespace: shop, name: {service}}}}}, rules: [{{apiGroups: ['*'], resources: [{resources}]}}]}}"
        );
        object(
            "admissionregistration.k8s.io/v1/MutatingWebhookConfiguration",
            "hook",
            &format!("webhooks: [{webhook}]"),
        )
    };
    let crd = changed(widgets.crd(), "metadata: {name: crd}");
    let service = object("v1/Service", "service", "spec: {selector: {app: operator}}");
    let operator = changed(
        deployment("operator", "a"),
        "spec: {template: {spec: {volumes: [{secret: {secretName: cert}}]}}}",
    );
    let (widget, app, settings) = (
        widgets.one("widget", ""),
        deployment("app", "a"),
        config_map("settings", ""),
    );
    let check = |objects: &[&Value], expected: &str| {
        assert_eq!(
            rendered(&objects.iter().copied().cloned().collect::<Vec<_>>()).join(" "),
            expected
        );
    };
    check(
        &[&widget, &app, &hook("widgets", "other"), &settings, &crd],
        "crd settings app hook widget",
    );
    // A workload stays behind a custom resource that was written ahead of it.
    check(&[&crd, &widget, &app, &settings], "crd settings widget app");
    // An object stays behind a webhook that matches it, but what serves the webhook goes first.
    let everything = hook("'*'", "service");
    check(
        &[
            &everything,
            &settings,
            &operator,
            &service,
            &object("v1/Secret", "cert", ""),
        ],
        "service cert operator hook settings",
    );
    // A foreign custom resource, such as the webhook's Certificate, stays ahead of it.
    check(&[&widget, &everything], "widget hook");
    let dependent = changed(
        settings.clone(),
        "metadata: {annotations: {config.kubernetes.io/depends-on: apps/namespaces/shop/Deployment/app}}",
    );
    check(&[&dependent, &app], "app settings");
}

#[test]
fn an_object_given_twice_ends_as_the_later_one() {
    let site = Site::new();
    let twice = [config_map("a", "first: x"), config_map("a", "second: x")];
    site.run("install", &twice, "")
        .success()
        .logs("given twice: app.yaml:4 wins over app.yaml:2");
    assert_eq!(site.live("configmap/a")["data"], json!({"second": "x"}));
    site.run("install", &twice, "")
        .success()
        .prints("1 unchanged");
}

#[test]
fn an_object_that_follows_a_policy_is_judged_by_it() {
    let site = Site::new();
    let group = "admissionregistration.k8s.io/v1";
    let rules = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}";
    let here = format!(
        "matchResources: {{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {}}}}}}}",
        site.namespace
    );
    let policy =
        format!("spec: {{{rules}, validations: [{{expression: 'false', message: no more}}]}}");
    let binding = format!(
        "spec: {{policyName: {}, validationActions: [Deny], {here}}}",
        site.namespace
    );
    let objects = [
        config_map("before", ""),
        object(
            &format!("{group}/ValidatingAdmissionPolicy"),
            &site.namespace,
            &policy,
        ),
        object(
            &format!("{group}/ValidatingAdmissionPolicyBinding"),
            &site.namespace,
            &binding,
        ),
        config_map("after", ""),
    ];
    site.run("install", &objects, "")
        .failure()
        .prints("configmap/before created")
        .logs("app.yaml:8: configmap/after")
        .logs("no more");
}

#[test]
fn a_webhook_that_insists_on_the_written_order_is_satisfied() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let has_parent = AtomicBool::new(false);
    let judge = Server::webhook(move |request| {
        if request["name"] == "parent" {
            std::thread::sleep(std::time::Duration::from_millis(300));
            has_parent.store(true, Ordering::SeqCst);
        }
        if has_parent.load(Ordering::SeqCst) {
            Ok(())
        } else {
            Err("no parent".into())
        }
    });
    let objects = [
        widgets.crd(),
        site.webhook(&judge, &widgets.group, &["widgets"]),
        widgets.one("parent", ""),
        widgets.one("child", ""),
    ];
    site.run("install", &objects, "")
        .success()
        .prints("4 created");
}

#[test]
fn depends_on_waits_for_readiness_and_refuses_cycles_and_strangers() {
    let site = Site::new();
    let after = |object: Value, reference: &str| {
        let reference = reference.replace("NS", &format!("namespaces/{}", site.namespace));
        changed(
            object,
            &format!(
                "metadata: {{annotations: {{config.kubernetes.io/depends-on: '{reference}'}}}}"
            ),
        )
    };
    let cycle = [
        after(config_map("a", ""), "/NS/ConfigMap/b"),
        after(config_map("b", ""), "/NS/ConfigMap/a"),
    ];
    site.run("install", &cycle, "")
        .failure()
        .logs("in a cycle: configmap/a (app.yaml:2) -> configmap/b");
    site.run("install", &cycle[..1], "")
        .failure()
        .logs("neither in this step nor in the cluster");
    site.run("install", &[after(config_map("a", ""), "b")], "")
        .failure()
        .logs("GROUP/KIND/NAME");

    let objects = [
        after(config_map("a", ""), "apps/NS/Deployment/db"),
        deployment("db", "a"),
    ];
    let mut step = site.spawn("install", &objects, "");
    step.wait_until_it_says("waiting for deployment.apps/db");
    assert!(site.get("configmap/a").is_none());
    site.set_status("deployment/db", crate::readiness::available());
    step.wait().success();
    assert_eq!(
        order(&site.run("uninstall", &objects, "").success()),
        ["a", "db"]
    );
}

#[test]
fn finalizers_finish_while_their_controller_still_runs() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let held = |name| {
        widgets.one(
            name,
            &format!(
                "metadata: {{namespace: {}, finalizers: [example.test/hold]}}",
                site.namespace
            ),
        )
    };
    let objects = [
        widgets.crd(),
        held("ours"),
        deployment("controller", "a"),
        config_map("settings", ""),
    ];
    site.run("install", &objects, "").success();
    site.cluster.create(&held("someone-elses"));
    site.run("uninstall", &objects, "timeout: 1")
        .failure()
        .logs("is not gone: finalizer example.test/hold");

    let step = site.spawn("uninstall", &objects, "");
    for name in ["ours", "someone-elses"] {
        eventually("the widget is being deleted", || {
            site.live(&widgets.named(name))["metadata"]["deletionTimestamp"].is_string()
        });
        assert!(site.get("deployment/controller").is_some());
        site.patch(
            &widgets.named(name),
            json!({"metadata": {"finalizers": null}}),
        );
    }
    assert!(order(&step.wait().success()).ends_with(&["controller", "settings"]));
    assert!(site.get(&widgets.crd_name()).is_none());
}

#[test]
fn a_volume_does_not_hold_up_the_namespace_that_frees_it() {
    let (site, namespace) = (Site::new(), unique("data"));
    let volume = object(
        "v1/PersistentVolume",
        &namespace,
        "spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /a}}",
    );
    let objects = [object("v1/Namespace", &namespace, ""), volume];
    site.run("install", &objects, "").success();
    let mut step = site.spawn("uninstall", &objects, "");
    eventually("the Namespace is gone", || {
        site.get(&format!("namespace/{namespace}")).is_none()
    });
    assert!(step.is_running());
    site.patch(
        &format!("persistentvolume/{namespace}"),
        json!({"metadata": {"finalizers": null}}),
    );
    step.wait().success();
}

#[test]
fn a_wait_for_a_dependency_holds_up_nothing_that_the_dependency_needs() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let reference = format!("apps/namespaces/{}/Deployment/operator", site.namespace);
    let waiting = widgets.one(
        "waiting",
        &format!("metadata: {{annotations: {{config.kubernetes.io/depends-on: {reference}}}}}"),
    );
    let step = site.spawn(
        "install",
        &[
            widgets.crd(),
            deployment("operator", "a"),
            waiting,
            widgets.one("certificate", ""),
        ],
        "",
    );
    eventually("the certificate is applied", || {
        site.get(&widgets.named("certificate")).is_some()
    });
    site.set_status("deployment/operator", crate::readiness::available());
    step.wait().success().prints("4 created");
}

#[test]
fn a_built_in_object_is_finalized_while_its_controller_still_runs() {
    let site = Site::new();
    let objects = [config_map("held", ""), deployment("controller", "a")];
    site.run("install", &objects, "").success();
    site.patch(
        "configmap/held",
        json!({"metadata": {"finalizers": ["example.test/hold"]}}),
    );
    let mut step = site.spawn("uninstall", &objects, "");
    step.wait_until_it_says("configmap/held deleted");
    assert!(site.get("deployment/controller").is_some());
    site.patch("configmap/held", json!({"metadata": {"finalizers": null}}));
    step.wait().success().prints("2 deleted");
}

#[test]
fn a_pod_gets_in_under_the_rules_that_are_written_ahead_of_it() {
    let (site, name) = (Site::new(), unique("guarded"));
    let namespace = |level: &str| {
        object(
            "v1/Namespace",
            &name,
            &format!("metadata: {{labels: {{pod-security.kubernetes.io/enforce: {level}}}}}"),
        )
    };
    let pod = |pod: &str| {
        object(
            "v1/Pod",
            pod,
            &format!(
                "metadata: {{namespace: {name}}}, spec: {{containers: [{{name: a, image: a}}]}}"
            ),
        )
    };
    site.run(
        "install",
        &[namespace("privileged"), pod("a"), namespace("restricted")],
        "",
    )
    .success()
    .prints("pod/a created");
    assert_eq!(
        site.live(&format!("namespace/{name}"))["metadata"]["labels"]["pod-security.kubernetes.io/enforce"],
        "restricted"
    );
    site.plan("upgrade", &[namespace("privileged"), pod("b")], "")
        .success()
        .logs("rules that this plan changes");
    site.plan("upgrade", &[namespace("restricted"), pod("b")], "")
        .failure()
        .logs("violates PodSecurity");
}
