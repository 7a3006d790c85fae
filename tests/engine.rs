//! Order and retries.

use crate::support::*;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The objects of an outcome's lines, in the order printed.
fn order(outcome: &Outcome) -> Vec<&str> {
    outcome
        .stdout
        .lines()
        .filter_map(|line| Some(line.split_once(' ')?.0.split_once('/')?.1))
        .collect()
}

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

fn through(
    site: Site,
    decide: impl Fn(&Request) -> Fault + Send + Sync + 'static,
) -> (Site, FaultProxy) {
    let proxy = FaultProxy::start(site.cluster, decide);
    let kubeconfig = proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
    (site.with(|mixin| mixin.kubeconfig(kubeconfig)), proxy)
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
            .says("7 objects: 7 created");
        site.run(
            "uninstall",
            &objects,
            &format!("namespace: {namespace}, wait: false"),
        )
        .success()
        .says("7 objects: 7 deleted");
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
        .says("given twice: app.yaml:4 wins over app.yaml:2");
    assert_eq!(site.live("configmap/a")["data"], json!({"second": "x"}));
    site.run("install", &twice, "")
        .success()
        .says("1 unchanged");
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
        .says("configmap/before created")
        .says("app.yaml:8: configmap/after")
        .says("no more");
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
        .says("4 created");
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
        .says("in a cycle: configmap/a (app.yaml:2) -> configmap/b");
    site.run("install", &cycle[..1], "")
        .failure()
        .says("neither in this step nor in the cluster");
    site.run("install", &[after(config_map("a", ""), "b")], "")
        .failure()
        .says("GROUP/KIND/NAME");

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
        .says("is not gone: finalizer example.test/hold");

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
fn wait_false_does_not_wait_and_a_dying_object_is_pointed_out() {
    let site = Site::new();
    let held = [changed(
        config_map("a", ""),
        "metadata: {finalizers: [example.test/hold]}",
    )];
    site.run("install", &held, "").success();
    site.run("uninstall", &held, "wait: false").success();
    site.run("install", &held, "")
        .success()
        .says("is being deleted");
}

#[test]
fn what_passes_by_itself_is_retried() {
    let faults: [fn() -> Fault; 6] = [
        || Fault::Status(429),
        || Fault::Status(500),
        || Fault::Status(503),
        || Fault::Status(409),
        || Fault::CutBefore,
        || Fault::CutAfter,
    ];
    for fault in faults {
        let writes = AtomicUsize::new(0);
        let (site, _proxy) = through(Site::new(), move |request| {
            if request.is_write() && writes.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
                fault()
            } else {
                Fault::Pass
            }
        });
        site.run("install", &[deployment("web", "a")], "")
            .success()
            .says("web created");
        site.run("upgrade", &[merged_deployment("web", "b")], "")
            .success()
            .says("web configured");
        site.run("uninstall", &[deployment("web", "b")], "")
            .success();
        assert!(site.get("deployment/web").is_none());
    }
}

#[test]
fn a_refusal_is_not_retried_and_a_lasting_fault_ends_at_the_timeout() {
    let refuse = |code| {
        move |request: &Request| {
            if request.is_write() {
                Fault::Status(code)
            } else {
                Fault::Pass
            }
        }
    };
    let (site, proxy) = through(Site::new(), refuse(403));
    site.run("install", &[config_map("a", "")], "").failure();
    assert_eq!(
        proxy
            .requests()
            .iter()
            .filter(|request| request.is_write())
            .count(),
        1
    );

    let (site, _proxy) = through(Site::new(), refuse(503));
    site.run("install", &[config_map("a", "")], "timeout: 2")
        .failure()
        .says("retrying: a fault")
        .says("still so after 2s");
}

#[test]
fn a_webhook_that_is_not_up_yet_is_waited_for() {
    let site = Site::new();
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let server = Server::https(move |request| {
        let (review, is_up) = (request.json(), flag.load(Ordering::SeqCst));
        let answer = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": {"uid": review["request"]["uid"], "allowed": true}});
        if is_up {
            Response::json(&answer)
        } else {
            Response::hang_up()
        }
    });
    let mut step = site.spawn(
        "install",
        &[
            site.webhook(&server, "", &["configmaps"]),
            config_map("a", ""),
        ],
        "",
    );
    step.wait_until_it_says("failed calling webhook");
    is_up.store(true, Ordering::SeqCst);
    step.wait().success().says("configmap/a created");
}

#[test]
fn requests_run_concurrently_within_a_bound_and_lines_keep_their_order() {
    let (under_way, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    let (site, _proxy) = through(Site::new(), move |_| {
        peak.fetch_max(
            under_way.fetch_add(1, Ordering::SeqCst) + 1,
            Ordering::SeqCst,
        );
        std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(200..400)));
        under_way.fetch_sub(1, Ordering::SeqCst);
        Fault::Pass
    });
    let names: Vec<String> = (0..80).rev().map(|number| format!("c{number}")).collect();
    let outcome = site
        .run(
            "install",
            &names
                .iter()
                .map(|name| config_map(name, ""))
                .collect::<Vec<_>>(),
            "",
        )
        .success();
    assert_eq!(order(&outcome), names);
    assert!((2..=32).contains(&most.load(Ordering::SeqCst)));
    outcome.never_says("\x1b").never_says("\r");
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
    step.wait().success().says("4 created");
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
    step.wait().success().says("2 deleted");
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
    .says("pod/a created");
    assert_eq!(
        site.live(&format!("namespace/{name}"))["metadata"]["labels"]["pod-security.kubernetes.io/enforce"],
        "restricted"
    );
    site.plan("upgrade", &[namespace("privileged"), pod("b")], "")
        .success()
        .says("rules that this plan changes");
    site.plan("upgrade", &[namespace("restricted"), pod("b")], "")
        .failure()
        .says("violates PodSecurity");
}
