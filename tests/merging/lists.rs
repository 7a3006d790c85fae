//! Lists and choices that strategic merge gets wrong.

use super::{container, kubectl, upgrade, web};
use crate::support::*;
use serde_json::json;

#[test]
fn a_repeated_env_name_ends_as_written_beside_what_others_added() {
    let site = Site::new();
    site.run("install", &web("", "env: [{name: A, value: a}]"), "")
        .success();
    kubectl(&site, "set env deployment/web THEIRS=x");
    for env in [
        "[{name: A, value: a}, {name: B, value: b}, {name: A, value: c}]",
        "[{name: A, value: a}, {name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}]",
        "[{name: A, value: a}]",
    ] {
        upgrade(
            &site,
            "deployment/web",
            &web("", &format!("env: {env}")),
            "",
        );
        let mut expected = yaml(env);
        expected
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "THEIRS", "value": "x"}));
        assert_eq!(container(&site)["env"], expected);
    }
}

#[test]
fn one_port_gains_and_loses_a_protocol() {
    let site = Site::new();
    let (tcp, udp) = (
        "{name: tcp, port: 53, protocol: TCP, targetPort: 1}",
        "{name: udp, port: 53, protocol: UDP, targetPort: 2}",
    );
    let service = |ports: &str| {
        [object(
            "v1/Service",
            "dns",
            &format!("spec: {{ports: [{ports}]}}"),
        )]
    };
    site.run("install", &service(tcp), "").success();
    for ports in [&format!("{tcp}, {udp}"), udp] {
        upgrade(&site, "service/dns", &service(ports), "");
        assert_eq!(
            site.live("service/dns")["spec"]["ports"],
            yaml(&format!("[{ports}]"))
        );
    }
}

#[test]
fn an_item_that_kubectl_loses_is_put_back() {
    let site = Site::new();
    let real = kubectl_path(SERVER_VERSION);
    let real = real.display();
    let lossy = format!(
        r#"[ "$1" = apply ] || exec {real} "$@"; sed 's/,{{"name":"B","value":"b"}}//' | {real} "$@""#
    );
    site.mixin.script("kubectl", &lossy);
    site.run("install", &web("", "env: [{name: A, value: a}]"), "")
        .success();
    let (env, mark) = (
        "[{name: A, value: a}, {name: B, value: b}]",
        site.cluster.mark(),
    );
    site.run("upgrade", &web("", &format!("args: [a], env: {env}")), "")
        .success()
        .prints("configured");
    assert_eq!(container(&site)["env"], yaml(env));
    assert_eq!(mark.writes_in(&site.namespace).len(), 2);
}

#[test]
fn a_defaulted_alternative_does_not_block_another() {
    for (first, then) in [
        ("", ""),
        ("", "serverSide: true"),
        ("serverSide: true", "serverSide: true"),
    ] {
        let site = Site::new();
        let set = |spec| [changed(web(spec, "")[0].clone(), "kind: StatefulSet")];
        site.run("install", &[web("", ""), set("")].concat(), first)
            .success();
        upgrade(
            &site,
            "deployment/web",
            &web("strategy: {type: Recreate}", ""),
            then,
        );
        assert_eq!(
            site.live("deployment/web")["spec"]["strategy"],
            json!({"type": "Recreate"})
        );
        upgrade(
            &site,
            "statefulset/web",
            &set("updateStrategy: {type: OnDelete}"),
            then,
        );
        assert_eq!(
            site.live("statefulset/web")["spec"]["updateStrategy"],
            json!({"type": "OnDelete"})
        );
    }
}
