//! Reaching a cluster with any kubeconfig and any kubectl, and leaving nothing behind.

use crate::support::*;
use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};

fn with_user(site: Site, user: Value) -> Site {
    let mut kubeconfig = yaml(&kubeconfig_text(
        &site.cluster.url(),
        &site.cluster.ca_pem(),
        "",
        &site.namespace,
    ));
    kubeconfig["users"][0]["user"] = user;
    let path = site.mixin.write("kubeconfig", kubeconfig.to_string());
    site.with(|mixin| mixin.kubeconfig(path))
}

fn plugin(command: &str) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": command}})
}

/// Create, a merge that needs kubectl, an output, and delete.
fn goes_through_its_life(site: &Site) {
    let output =
        "outputs: [{name: image, resourceType: deploy, resourceName: web, jsonPath: '{..image}'}]";
    site.run("install", &[deployment("web", "one")], "")
        .success()
        .prints("deployment.apps/web created");
    site.run("upgrade", &[merged_deployment("web", "two")], output)
        .success()
        .prints("deployment.apps/web configured");
    assert_eq!(site.mixin.output("image"), "two");
    site.run("uninstall", &[deployment("web", "two")], "")
        .success()
        .prints("deployment.apps/web deleted");
    assert!(site.get("deployment/web").is_none());
}

#[test]
fn every_kubectl_from_1_20_on_works_behind_a_server_url_with_a_path() {
    for version in KUBECTL_VERSIONS {
        let site = Site::new();
        let rancher = FaultProxy::under_prefix(site.cluster, "/k8s/clusters/c-1", |_| Fault::Pass);
        let kubeconfig = rancher.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
        let offline = r#"{"dynamicDownload": {"disabled": true}}"#;
        goes_through_its_life(&site.with(|mixin| {
            mixin
                .kubectl(version)
                .config(offline)
                .kubeconfig(kubeconfig)
        }));
    }
}

#[test]
fn an_auth_plugin_gets_the_environment() {
    let site = Site::new();
    let credential = r#"{\"apiVersion\": \"client.authentication.k8s.io/v1beta1\", \"kind\": \"ExecCredential\", \"status\": {\"token\": \"$LOGIN\"}}"#;
    site.mixin
        .script("login", &format!("echo \"{credential}\""));
    let token = site.cluster.token();
    goes_through_its_life(
        &with_user(site, plugin("login")).with(|mixin| mixin.env("LOGIN", token)),
    );
}

#[test]
fn credentials_that_do_not_work_fail_even_a_plan_or_a_lenient_uninstall() {
    for (user, reason) in [
        (json!({"token": "wrong"}), "Unauthorized"),
        (plugin("absent"), "absent not found"),
        (plugin("login"), "please log in"),
    ] {
        let site = with_user(Site::new(), user);
        site.mixin.script("login", "echo please log in >&2; exit 1");
        site.run("uninstall", &[config_map("a", "")], "ifUnreachable: skip")
            .failure()
            .logs("credentials do not work")
            .logs(reason);
        site.plan("install", &[config_map("a", "")], "")
            .failure()
            .never_says("approximation");
    }
}

#[test]
fn an_account_with_only_the_verbs_that_kubectl_apply_needs_is_enough() {
    let site = Site::new();
    let rules = "[{apiGroups: ['', apps], resources: [configmaps, deployments], verbs: [get, create, patch, delete]}]";
    let kubeconfig = site.cluster.account_kubeconfig(&site.namespace, rules);
    let site = site.with(|mixin| mixin.kubeconfig(kubeconfig));
    goes_through_its_life(&site);
    let many = |value| {
        (0..6)
            .map(|number| config_map(&format!("c{number}"), value))
            .collect::<Vec<_>>()
    };
    site.run("install", &many("a: b"), "")
        .success()
        .prints("6 created");
    site.run("upgrade", &many("a: c"), "")
        .success()
        .prints("6 configured");
}

#[test]
fn a_steps_own_context_and_kubeconfig_serve_the_probe_the_apply_and_the_output() {
    let (cluster, mixin) = (Cluster::shared(), Mixin::offline());
    let namespace = cluster.namespace();
    let mut kubeconfig = yaml(&kubeconfig_text(
        &cluster.url(),
        &cluster.ca_pem(),
        &cluster.token(),
        &namespace,
    ));
    (
        kubeconfig["contexts"][0]["name"],
        kubeconfig["current-context"],
    ) = ("east".into(), "".into());
    mixin.write("east one.conf", kubeconfig.to_string());
    mixin.write("a.yaml", config_map("a", "k: v").to_string());
    let output = "outputs: [{name: k, resourceType: cm, resourceName: a, jsonPath: '{.data.k}'}]";
    mixin
        .step(
            "install",
            format!("{{context: east, kubeConfig: east one.conf, manifests: [a.yaml], {output}}}"),
        )
        .success();
    assert_eq!(mixin.output("k"), "v");
    mixin
        .step(
            "install",
            "{context: west, kubeConfig: east one.conf, manifests: [a.yaml]}",
        )
        .failure()
        .logs("west");
}

#[test]
fn in_cluster_credentials_need_no_kubeconfig() {
    let site = Site::new();
    let rules = "[{apiGroups: [''], resources: [configmaps], verbs: [get, create]}]";
    site.mixin.write(
        "account/token",
        site.cluster.account_token(&site.namespace, "Role", rules),
    );
    site.mixin.write("account/ca.crt", site.cluster.ca_pem());
    site.mixin.write("account/namespace", &site.namespace);
    site.write(&[config_map("inside", "")]);
    let port = site.cluster.url().rsplit(':').next().unwrap().to_owned();
    let site = site.with(|mixin| {
        mixin
            .without_env("KUBECONFIG")
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", port)
    });
    // A mount namespace of our own gives the account's files the place that they have in a pod.
    let in_pod = |command: &str| {
        let script = format!(
            "PATH=$PATH:/usr/bin:/bin; exec unshare --map-root-user --mount sh -ec 'mount -t tmpfs none /var/run; \
             mkdir -p /var/run/secrets/kubernetes.io; cp -r account /var/run/secrets/kubernetes.io/serviceaccount; {command}'"
        );
        Running::start(
            site.mixin.command("/bin/sh").args(["-c", &script]),
            payload("install", &["manifests: [app.yaml]"]),
        )
        .wait()
    };
    if in_pod("true").code != Some(0) {
        return skipped("no mount namespace can be made");
    }
    in_pod(&format!("{} install", env!("CARGO_BIN_EXE_kubernetes"))).success();
    assert!(site.get("configmap/inside").is_some());
}

#[test]
fn a_misplaced_kubeconfig_gets_kubectls_reason_and_the_right_place() {
    // Moves kubectl's default address to a port of this test's own.
    let nobody = ClosedPort::reserve();
    let mixin = Mixin::offline()
        .without_env("KUBECONFIG")
        .env("KUBERNETES_MASTER", format!("http://{}", nobody.address()));
    mixin.write("a.yaml", config_map("a", "").to_string());
    mixin
        .step("install", "manifests: [a.yaml]")
        .failure()
        .logs("connection refused")
        .logs("/home/nonroot/.kube/config");
    // A cluster that was never named cannot be taken to be gone.
    mixin
        .step("uninstall", "{manifests: [a.yaml], ifUnreachable: skip}")
        .failure();
    assert!(mixin.mirror_requests().is_empty());
}

#[test]
fn an_uninstall_may_skip_a_cluster_that_is_gone() {
    let mixin = Mixin::offline();
    mixin.write("a.yaml", config_map("a", "").to_string());
    mixin
        .step("uninstall", "manifests: [a.yaml]")
        .failure()
        .logs("cannot reach the cluster");
    mixin
        .step("uninstall", "{manifests: [a.yaml], ifUnreachable: skip}")
        .success()
        .logs("warning: skipping this step");
    mixin
        .step(
            "uninstall",
            "{manifests: [a.yaml], ifUnreachable: skip, kubeConfig: never-written}",
        )
        .success();
    mixin
        .step("install", "{manifests: [a.yaml], ifUnreachable: skip}")
        .failure();
}

#[test]
fn the_server_is_probed_once_a_step() {
    let site = Site::new();
    let proxy = FaultProxy::start(site.cluster, |_| Fault::Pass);
    let kubeconfig = proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
    site.with(|mixin| mixin.kubeconfig(kubeconfig))
        .run("install", &[config_map("a", "")], "")
        .success();
    assert_eq!(
        proxy
            .requests()
            .iter()
            .filter(|request| request.path().starts_with("/version"))
            .count(),
        1
    );
}

#[test]
fn a_server_too_old_to_refuse_unknown_fields_is_left_to_kubectl() {
    let site = Site::new();
    let proxy = FaultProxy::claiming_version(site.cluster, "v1.20.3");
    let kubeconfig = proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
    let site = site.with(|mixin| mixin.kubeconfig(kubeconfig).kubectl("1.20.3"));
    let objects = [
        config_map("good", ""),
        object("v1/ConfigMap", "bad", "date: {}"),
    ];
    site.run("install", &objects, "")
        .failure()
        .prints("configmap/good created")
        .logs("app.yaml:4")
        .logs("unknown field \"date\"");
}

#[test]
fn nothing_outlives_the_mixin_whatever_ends_it() {
    for signal in [Signal::TERM, Signal::INT, Signal::KILL] {
        let site = Site::new();
        // A wrapper that stays around makes the real kubectl a grandchild.
        site.mixin.script(
            "kubectl",
            &format!("{} \"$@\"", kubectl_path(SERVER_VERSION).display()),
        );
        let mut step = site.spawn(
            "install",
            &[deployment("web", "a")],
            "waitFor: ready, timeout: 0",
        );
        step.wait_until_it_says("1 created");
        assert!(
            site.mixin
                .processes()
                .iter()
                .any(|(_, command)| command.contains("proxy"))
        );
        step.signal(signal);
        assert_ne!(step.wait().code, Some(0));
        let is_clean = || {
            site.mixin.processes().is_empty()
                && site.mixin.folder("tmp").read_dir().unwrap().count() == 0
        };
        eventually("no process and no socket is left", is_clean);
    }
}

#[test]
fn the_janitor_holds_none_of_porters_pipes_and_kubectl_dies_even_without_it() {
    let site = Site::new();
    let mut step = site.spawn(
        "install",
        &[deployment("web", "a")],
        "waitFor: ready, timeout: 0",
    );
    step.wait_until_it_says("1 created");
    let processes = site.mixin.processes();
    let (janitor, _) = processes
        .iter()
        .find(|(_, command)| command.contains("--janitor"))
        .unwrap();
    for descriptor in 0..3 {
        let file = |id| std::fs::read_link(format!("/proc/{id}/fd/{descriptor}")).unwrap();
        assert_ne!(file(*janitor), file(step.id()));
    }

    let janitor = Pid::from_raw(*janitor as i32).unwrap();
    kill_process(janitor, Signal::KILL).unwrap();
    step.signal(Signal::KILL);
    eventually("no process is left", || site.mixin.processes().is_empty());
}

#[test]
fn the_kubectl_command_passes_on_arguments_output_and_exit_code() {
    let site = Site::new();
    assert_eq!(
        site.mixin
            .run(&["kubectl", "--", "get", "sa", "default", "-o", "name"], "")
            .success()
            .stdout,
        "serviceaccount/default\n"
    );
    site.mixin
        .run(&["kubectl", "--", "get", "cm", "absent"], "")
        .exits_with(1)
        .logs("not found");
    Mixin::offline()
        .run(&["kubectl", "--", "version", "--client"], "")
        .success()
        .prints(SERVER_VERSION);
}

/// Ends the one `kubectl proxy` that this site's mixin has started, once there is one.
fn kill_proxy(site: &Site) {
    let is_proxy = |(_, command): &(u32, String)| command.contains(" proxy --unix-socket=");
    let find = || site.mixin.processes().into_iter().find(is_proxy);
    let (id, _) = eventually_some("the mixin has a proxy", find);
    kill_process(Pid::from_raw(id as i32).unwrap(), Signal::KILL).unwrap();
    eventually("the proxy has ended", || {
        find().is_none_or(|(other, _)| other != id)
    });
}

const RESTARTED: &str = "`kubectl proxy` has ended, and was started again";

fn waiting_step(site: &Site) -> Running {
    let objects = [deployment("web", "a")];
    let mut step = site.spawn("install", &objects, "waitFor: ready, timeout: 60");
    step.wait_until_it_says("1 created");
    step
}

#[test]
fn a_wait_outlives_its_proxy() {
    let site = Site::new();
    let mut step = waiting_step(&site);
    kill_proxy(&site);
    step.wait_until_it_says(RESTARTED);
    let status = json!({
        "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
    });
    site.set_status("deployment/web", status);
    step.wait().success();
}

#[test]
fn a_proxy_that_keeps_ending_is_given_up_on() {
    let site = Site::new();
    let step = waiting_step(&site);
    for restarts in 0..=3 {
        eventually("the proxy serves", || {
            step.printed().matches(RESTARTED).count() == restarts
        });
        kill_proxy(&site);
    }
    step.wait().failure().logs("hint: run the bundle again");
}

#[test]
fn a_proxy_is_not_started_again_for_another_server() {
    let site = Site::new();
    let token = site.cluster.token();
    let site = with_user(site, json!({"token": token}));
    let step = waiting_step(&site);
    let other = FaultProxy::start(site.cluster, |_| Fault::Pass);
    let kubeconfig = other.kubeconfig_with_token(&token, &site.namespace);
    std::fs::copy(kubeconfig, site.mixin.path("kubeconfig")).unwrap();
    kill_proxy(&site);
    step.wait().failure().logs("now names another server");
    assert!(other.requests().is_empty());
}

#[test]
fn a_refusal_is_not_retried_for_an_eof_in_the_objects_script() {
    let site = Site::new();
    let script = "cat <<EOF";
    site.run("install", &[deployment("web", "one")], "")
        .success();
    let webhook = Server::webhook(move |_| Err(format!("`{script}` is not allowed")));
    site.cluster
        .create(&site.webhook(&webhook, "apps", &["deployments"]));
    let path = site.cluster.path("deployment/web", &site.namespace) + "?dryRun=All";
    eventually("the webhook is in force", || {
        site.cluster.patch(&path, &json!({}));
        !webhook.requests().is_empty()
    });

    let asked_before = webhook.requests().len();
    site.run(
        "upgrade",
        &[merged_deployment("web", script)],
        "timeout: 20",
    )
    .failure()
    .logs("is not allowed")
    .never_says("retrying")
    .never_says("still so after");
    assert!(webhook.requests().len() - asked_before <= 3);
}
