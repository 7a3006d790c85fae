//! Runtime extensions: what they are asked, how they are reached, and what their failures mean.

use std::sync::{Mutex, mpsc};

use base64::prelude::*;
use serde_json::{Value, json};

use super::kubelet;
use super::toy_extension::*;
use super::toys::*;
use crate::support::{
    ClosedPort, Mixin, Outcome, Response, Server, Signal, authority_pem, eventually, unique,
};

const HOOKS: &str = "/hooks.runtime.cluster.x-k8s.io/v1alpha1";

fn plan_offline(client_config: Value, more: &str) -> Outcome {
    let manifest = extension_config("toy", "default", client_config) + &extended("toy");
    plan(&Mixin::offline(), &manifest, more)
}

#[track_caller]
fn colours(plan: &Outcome) -> Vec<Value> {
    let machines = derived(plan)
        .into_iter()
        .filter(|change| change.kind == "ToyMachineTemplate" && change.action == "create");
    machines
        .map(|change| change.object["spec"]["template"]["spec"]["colour"].clone())
        .collect()
}

/// An extension that answers GeneratePatches with `response`.
fn faulty(policy: &'static str, response: impl Fn() -> Response + Send + Sync + 'static) -> Server {
    Server::https(
        move |request| match request.path().contains("generatepatches") {
            true => response(),
            false => Response::json(&answer(&request.json(), policy)),
        },
    )
}

#[test]
fn an_extension_gets_what_the_real_controller_sent_and_no_lifecycle_call() {
    let (site, server, name) = (Site::new(), extension(), unique("toy"));
    site.cluster.apply(&extension_config(
        &name,
        &site.namespace,
        server.client_config(),
    ));
    let mark = site.cluster.mark();
    let plan = site.plan(&extended(&name));
    assert_eq!(colours(&plan), ["red"; 3]);
    plan.logs(&format!(
        "skipped hooks: BeforeClusterCreate (before-create.{name})"
    ))
    .never_says("before-upgrade");
    let called = [
        "discovery",
        "discovervariables/variables",
        "generatepatches/patches",
        "validatetopology/check",
    ];
    assert_eq!(server.paths(), called.map(|path| format!("{HOOKS}/{path}")));
    let request = comparable_request(&server, &end_state(&[], &plan), &site.namespace);
    assert_same(&request, &recorded("extension-requests.json"));
    assert!(!mark.writes().iter().any(|write| write.name == name));
}

#[test]
fn upgrades_and_deletions_list_their_hooks_as_skipped() {
    let (site, server, name) = (Site::new(), extension(), unique("toy"));
    site.cluster.apply(&extension_config(
        &name,
        &site.namespace,
        server.client_config(),
    ));
    site.realize(&extended(&name));
    site.plan(&edited(&extended(&name), &[("v1.33.1", "v1.34.0")]))
        .success()
        .logs("skipped hooks: BeforeClusterUpgrade");
    let step = format!(
        "manifests: [input.yaml]\nnamespace: {}\ndryRun: true",
        site.namespace
    );
    site.mixin
        .step("uninstall", step)
        .success()
        .prints("skipped hooks: BeforeClusterDelete");
    assert!(!server.paths().iter().any(|path| path.contains("before")));
}

#[test]
fn a_changed_extension_config_plans_the_clusters_that_use_it() {
    let (site, server, name) = (Site::new(), extension(), unique("toy"));
    site.cluster.apply(&extension_config(
        &name,
        &site.namespace,
        server.client_config(),
    ));
    site.realize(&extended(&name));
    let blue = Server::https(|request| {
        Response::ok(
            answer(&request.json(), "Fail")
                .to_string()
                .replace("\"red\"", "\"blue\""),
        )
    });
    let plan = site.plan(&extension_config(
        &name,
        &site.namespace,
        blue.client_config(),
    ));
    assert_eq!(colours(&plan), ["blue"; 3]);
}

#[test]
fn a_class_cannot_make_a_plan_call_a_lifecycle_handler() {
    let server = extension();
    let class = edited(&extended("toy"), &[("patches.toy", "before-create.toy")]);
    let plan = plan(
        &Mixin::offline(),
        &(extension_config("toy", "default", server.client_config()) + &class),
        "",
    );
    plan.failure()
        .logs("`before-create.toy` handles `BeforeClusterCreate`, not `GeneratePatches`");
    assert!(!server.paths().iter().any(|path| path.contains("before")));
}

#[test]
fn an_external_patch_applies_whatever_its_condition() {
    let server = extension();
    let class = edited(
        &extended("toy"),
        &[(
            r#""name":"outside""#,
            r#""name":"outside","enabledIf":"false""#,
        )],
    );
    let plan = plan(
        &Mixin::offline(),
        &(extension_config("toy", "default", server.client_config()) + &class),
        "",
    );
    assert_eq!(colours(&plan), ["red"; 3]);
}

#[test]
fn ignore_forgives_a_missing_answer_aloud_and_fail_does_not() {
    let faults: [fn() -> Response; 4] = [
        Response::hang_up,
        || Response::status(500),
        || Response::ok("<html>"),
        || Response::redirect("/elsewhere"),
    ];
    for fault in faults {
        let server = faulty("Fail", fault);
        plan_offline(server.client_config(), "")
            .failure()
            .logs("patch `outside`: `patches.toy`");
        assert!(!server.paths().contains(&"/elsewhere".into()));
        let server = faulty("Ignore", fault);
        let plan = plan_offline(server.client_config(), "");
        assert_eq!(
            colours(&plan.logs("lacks the answer of `patches.toy`")),
            [Value::Null, Value::Null, Value::Null]
        );
    }
}

#[test]
fn a_refusal_or_a_senseless_answer_fails_under_either_policy() {
    for (reply, message) in [
        (
            json!({"status": "Failure", "message": "out of paint"}),
            "GeneratePatches failed: out of paint",
        ),
        (json!({"status": "Perhaps"}), "unknown status `Perhaps`"),
        (
            json!({"status": "Success", "items": [{"uid": "nobody"}]}),
            "unknown item `nobody`",
        ),
    ] {
        let server = faulty("Ignore", move || Response::json(&reply));
        plan_offline(server.client_config(), "")
            .failure()
            .logs(message);
    }
}

#[test]
fn a_handlers_own_timeout_is_kept() {
    let server = Server::https(|request| {
        let mut reply = answer(&request.json(), "Fail");
        if let Some(timeout) = reply.pointer_mut("/handlers/1/timeoutSeconds") {
            *timeout = 1.into();
        }
        if request.path().contains("generatepatches") {
            Response::stall()
        } else {
            Response::json(&reply)
        }
    });
    plan_offline(server.client_config(), "")
        .failure()
        .logs("timed out after 1s");
}

#[test]
fn a_namespace_outside_the_selector_is_an_error() {
    let server = extension();
    plan_offline(server.client_config(), "namespace: other")
        .failure()
        .logs("does not match the namespace `other`");
}

#[test]
fn an_unreachable_extension_goes_by_the_policies_that_the_controller_recorded() {
    let (site, closed, name) = (Site::new(), ClosedPort::reserve(), unique("toy"));
    let client_config = json!({"url": format!("https://{}", closed.address()), "caBundle": BASE64_STANDARD.encode(authority_pem())});
    site.cluster
        .apply(&extension_config(&name, &site.namespace, client_config));
    site.plan(&extended(&name))
        .failure()
        .logs("no answer to Discovery")
        .logs("extensionEndpoints");
    for (policy, code) in [("Fail", 1), ("Ignore", 0)] {
        let mut handlers = answer(&json!({"kind": "DiscoveryRequest"}), policy)["handlers"].take();
        for handler in handlers.as_array_mut().unwrap() {
            handler["name"] = format!("{}.{name}", handler["name"].as_str().unwrap()).into();
        }
        site.cluster.set_status(
            &format!("extensionconfigs/{name}"),
            "",
            json!({"handlers": handlers}),
        );
        site.plan(&extended(&name))
            .exits_with(code)
            .logs("no answer to Discovery");
    }
}

#[test]
fn a_certificate_must_come_from_the_bundle_and_fit_the_name() {
    let (server, (address, certificate)) = (
        extension(),
        kubelet::extension_named("localhost", true, |_| {}),
    );
    let config =
        |url: String| json!({"url": url, "caBundle": BASE64_STANDARD.encode(&certificate)});
    plan_offline(config(server.url()), "")
        .failure()
        .logs("certificate");
    plan_offline(config(format!("https://{address}")), "")
        .failure()
        .logs("certificate");
    assert_eq!(
        colours(&plan_offline(
            config(format!("https://localhost:{}", address.port())),
            ""
        )),
        ["red"; 3]
    );
    plan_offline(config(format!("http://{address}")), "")
        .failure()
        .logs("is not an https URL");
    assert_eq!(server.paths(), [""; 0]);
}

#[test]
fn a_step_can_redirect_an_extension() {
    let service = json!({"namespace": "system", "name": "patches"});
    let (address, certificate) = kubelet::extension_named("patches.system.svc", false, |_| {});
    let config = json!({"service": service, "caBundle": BASE64_STANDARD.encode(certificate)});
    plan_offline(config.clone(), "")
        .failure()
        .logs("no cluster was reached")
        .logs("extensionEndpoints: {toy: URL}");
    assert_eq!(
        colours(&plan_offline(
            config,
            &format!("extensionEndpoints: {{toy: 'https://{address}'}}")
        )),
        ["red"; 3]
    );

    let (server, closed) = (extension(), ClosedPort::reserve());
    let mut config = server.client_config();
    config["url"] = format!("https://{}/base", closed.address()).into();
    plan_offline(
        config,
        &format!("extensionEndpoints: {{toy: '{}'}}", server.url()),
    )
    .success();
    assert_eq!(server.paths()[0], format!("/base{HOOKS}/discovery"));
}

/// A manifest whose extension is a Service, and has its CA in a Secret.
fn behind_a_service(
    site: &Site,
    certified: &str,
    before: impl Fn(&Value) + Send + Sync + 'static,
) -> String {
    let (address, certificate) = kubelet::extension_named(
        &format!("{certified}.{}.svc", site.namespace),
        false,
        before,
    );
    kubelet::deploy(site, address);
    let metadata = json!({"name": "ca", "namespace": site.namespace});
    site.cluster.create(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"ca.crt": certificate}}),
    );
    let config = extension_config(
        "served",
        &site.namespace,
        json!({"service": {"namespace": site.namespace, "name": "patches"}}),
    );
    let annotated = format!(
        "served, annotations: {{runtime.cluster.x-k8s.io/inject-ca-from-secret: {}/ca}}}}",
        site.namespace
    );
    edited(&config, &[("served}", &annotated)]) + &extended("served")
}

fn forwards(mixin: &Mixin) -> usize {
    mixin
        .processes()
        .iter()
        .filter(|(_, command)| command.contains("port-forward"))
        .count()
}

#[test]
fn a_service_is_reached_through_a_port_forward_that_ends_with_the_plan() {
    let site = Site::new();
    let manifest = behind_a_service(&site, "patches", |_| {});
    assert_eq!(
        colours(&plan(
            &site.mixin,
            &manifest,
            &format!("namespace: {}", site.namespace)
        )),
        ["red"; 3]
    );
    assert_eq!(forwards(&site.mixin), 0);

    let missing = edited(
        &manifest,
        &[("\"name\":\"patches\"", "\"name\":\"absent\"")],
    );
    site.plan(&missing)
        .failure()
        .logs("cannot forward a port to the Service")
        .logs("not found");
}

#[test]
fn a_forwarded_service_must_still_prove_its_own_name() {
    let site = Site::new();
    let manifest = behind_a_service(&site, "impostor", |_| {});
    plan(
        &site.mixin,
        &manifest,
        &format!("namespace: {}", site.namespace),
    )
    .failure()
    .logs("certificate");
    assert_eq!(forwards(&site.mixin), 0);
}

#[test]
fn a_signal_closes_the_forward() {
    for signal in [Signal::TERM, Signal::KILL] {
        let (site, (asked, was_asked), (_release, released)) =
            (Site::new(), mpsc::channel(), mpsc::channel::<()>());
        let released = Mutex::new(released);
        let manifest = behind_a_service(&site, "patches", move |request| {
            if request["kind"] == "GeneratePatchesRequest" {
                let _ = (asked.send(()), released.lock().unwrap().recv());
            }
        });
        site.mixin.write_bytes("input.yaml", manifest);
        let mut running = site.mixin.spawn_step(
            "dry-run",
            format!("manifests: [input.yaml]\nnamespace: {}", site.namespace),
        );
        eventually("the extension is asked", || was_asked.try_recv().is_ok());
        assert_eq!(forwards(&site.mixin), 1);
        running.signal(signal);
        eventually("the forward has ended", || forwards(&site.mixin) == 0);
    }
}
