//! The test support does what other tests rely on. A blind audit log, say, would let them all pass.

use super::*;
use serde_json::json;
use std::process::Command;

fn create_config_map(kubeconfig: &std::path::Path, namespace: &str, name: &str) -> Outcome {
    let sandbox = Mixin::offline()
        .kubeconfig(kubeconfig)
        .program(kubectl_path(SERVER_VERSION));
    sandbox.run(&["create", "configmap", name, "--namespace", namespace], "")
}

#[test]
fn the_audit_log_has_real_writes_only() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace();
    let mark = cluster.mark();
    cluster.apply_in(
        &namespace,
        "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}",
    );
    cluster.kubectl(&[
        "create",
        "configmap",
        "b",
        "-n",
        &namespace,
        "--dry-run=server",
    ]);
    cluster.kubectl(&["delete", "service/a", "-n", &namespace, "--dry-run=server"]);
    cluster.set_status("svc/a", &namespace, json!({"loadBalancer": {}}));
    cluster.kubectl(&["delete", "service/a", "-n", &namespace]);

    let writes: Vec<_> = mark
        .writes_in(&namespace)
        .iter()
        .map(Write::to_string)
        .collect();
    assert_eq!(writes, ["create services/a", "delete services/a"]);
}

#[test]
fn an_account_may_do_only_what_its_rules_allow() {
    let cluster = Cluster::shared();
    let (own, other) = (cluster.namespace(), cluster.namespace());
    let kubeconfig = cluster.account_kubeconfig(
        &own,
        "[{apiGroups: [''], resources: [configmaps], verbs: [create]}]",
    );
    let mark = cluster.mark();
    create_config_map(&kubeconfig, &own, "a").success();
    create_config_map(&kubeconfig, &other, "a")
        .failure()
        .logs("forbidden");
    assert!(
        mark.writes_in(&own)[0]
            .user
            .starts_with("system:serviceaccount:")
    );
    assert_eq!(mark.writes_in(&other), []);
}

#[test]
fn the_fault_proxy_cuts_before_or_after_the_server_acts() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace();
    let proxy = FaultProxy::under_prefix(cluster, "/k8s/clusters/c-1", |request| {
        match String::from_utf8_lossy(&request.body) {
            body if body.contains("before") => Fault::CutBefore,
            body if body.contains("after") => Fault::CutAfter,
            body if body.contains("refused") => Fault::Status(503),
            _ => Fault::Pass,
        }
    });
    for (name, code, exists) in [
        ("passed", 0, true),
        ("before", 1, false),
        ("after", 1, true),
        ("refused", 1, false),
    ] {
        create_config_map(&proxy.kubeconfig(), &namespace, name).exits_with(code);
        assert_eq!(
            cluster
                .get(&format!("configmap/{name}"), &namespace)
                .is_some(),
            exists,
            "{name}"
        );
    }
}

#[test]
fn the_fault_proxy_streams_watches_and_claims_a_version() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace();
    let proxy = FaultProxy::claiming_version(cluster, "v1.33.1-eks-1");
    let kubectl = Mixin::offline()
        .kubeconfig(proxy.kubeconfig())
        .program(kubectl_path(SERVER_VERSION));
    kubectl
        .run(&["version"], "")
        .success()
        .prints("Server Version: v1.33.1-eks-1");

    let mut watch = kubectl.spawn(&["get", "configmaps", "--watch", "-n", &namespace], "");
    eventually("kubectl watches", || {
        proxy.requests().iter().any(Request::is_watch)
    });
    cluster.create(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "late", "namespace": namespace}}),
    );
    watch.wait_until_it_says("late");
    assert_eq!(kubectl.processes().len(), 1);
}

#[test]
fn a_server_can_be_a_proxy_and_can_break_a_body() {
    let host = Server::https(|request| match request.path() {
        "/moved" => Response::redirect("/whole"),
        "/whole" => Response::ok("0123456789"),
        _ => Response::ok("0123456789").truncated(4),
    });
    let address = host.address();
    let proxy = Server::http(move |_| Response::tunnel(address));
    let fetch = |path| {
        let mut curl = Command::new("curl");
        curl.env_clear()
            .args(["-sSL", "--proxy", &proxy.url(), "--cacert"])
            .arg(host.ca_file());
        Running::start(curl.arg(format!("https://host.example.test{path}")), "").wait()
    };
    assert_eq!(fetch("/moved").success().stdout, "0123456789");
    assert_eq!(fetch("/broken").failure().stdout, "0123");
    assert_eq!(proxy.paths()[0], "host.example.test:443");
}

#[test]
fn a_private_cluster_calls_webhooks_survives_a_restart_and_leaves_nothing() {
    let cluster = Cluster::start();
    let webhook = Server::webhook(|request| Err(format!("no {}", request["name"])));
    cluster.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "refuse"},
        "webhooks": [{
            "name": "refuse.example.test", "clientConfig": webhook.client_config(),
            "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
        }],
    }));
    cluster.restart_api_server();
    cluster
        .try_kubectl(&["create", "secret", "generic", "a"])
        .failure()
        .logs("no \"a\"");

    let (kubeconfig, process) = (
        cluster.kubeconfig(),
        format!("/proc/{}/cwd", cluster.read("kube-apiserver.pid").trim()),
    );
    assert!(std::fs::read_link(&process).is_ok());
    drop(cluster);
    assert!(!kubeconfig.exists() && std::fs::read_link(&process).is_err());
}

#[test]
fn the_core_manager_expands_a_topology_and_finds_the_test_extension() {
    in_private_network(|| {
        let Some(_) = peer("clusterctl") else { return };
        let cluster = Cluster::start();
        let Some(controllers) =
            Controllers::start(&cluster, &[Manager::Core, Manager::TestExtension])
        else {
            return;
        };
        InMemoryCluster::create(&cluster, "default", "a", 1).unwrap();
        eventually("the topology has its workers", || {
            cluster.list("machinedeployments", "default").len() == 1
        });

        cluster.create(&controllers.extension_config("test"));
        let handlers =
            || cluster.get("extensionconfig/test", "").unwrap()["status"]["handlers"].to_string();
        eventually("the extension is discovered", || {
            handlers().contains("generate-patches.test")
        });
    });
}

#[test]
#[ignore = "runs two control planes and seven managers"]
fn clusterctl_moves_an_in_memory_cluster_and_it_still_answers() {
    in_private_network(|| {
        let (source, target) = (Cluster::start(), Cluster::start());
        let Some(clusterctl) = clusterctl(&source) else {
            return;
        };
        let Some(mut old) = Controllers::start(&source, &Manager::PROVIDERS) else {
            return;
        };
        let workload = InMemoryCluster::create(&source, &source.namespace(), "a", 1).unwrap();
        let mut new = Controllers::start_as_target(&target).unwrap();
        workload.wait_until_provisioned(&source);
        let nodes = workload.nodes(&source).unwrap();
        assert_eq!(nodes.len(), 2);

        let to = format!("--to-kubeconfig={}", target.kubeconfig().display());
        clusterctl
            .run(&["move", "--namespace", &workload.namespace, &to], "")
            .success();
        assert!(workload.machines(&source).is_empty());
        assert_eq!(workload.nodes(&target).as_ref(), Some(&nodes));

        new.take_over_from(&mut old);
        workload.wait_until_provisioned(&target);
        eventually("the same Nodes are back", || {
            workload.nodes(&target).as_ref() == Some(&nodes)
        });
    });
}
