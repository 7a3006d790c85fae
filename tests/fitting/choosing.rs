//! The rows of the decision table, with real kubectls.

use std::os::unix::fs::symlink;

use super::releases::{Releases, binary_path, downloads, real_kubectl};
use super::*;
use crate::support::{FaultProxy, kubectl_path};

fn build_in(mixin: &Mixin, version: &str) {
    let folder = mixin.folder("lib").join(format!("kubectl/v{version}"));
    fs::create_dir_all(&folder).unwrap();
    symlink(kubectl_path(version), folder.join("kubectl")).unwrap();
}

#[test]
fn a_matching_kubectl_on_path_is_used_without_asking_the_mirror() {
    let mixin = Mixin::on(Cluster::shared()).config(EXACT);
    install(&mixin)
        .success()
        .logs("Using kubectl v1.34.3 for server v1.34.3: the one on PATH matches");
    assert_eq!(mixin.mirror_requests(), [""; 0]);
    assert!(files(&mixin.folder("cache")).is_empty());
}

#[test]
fn a_matching_extra_is_used_without_asking_the_mirror() {
    let mixin = Mixin::on(Cluster::shared()).kubectl(OLD);
    build_in(&mixin, "1.33.4");
    build_in(&mixin, "1.34.3");
    install(&mixin)
        .success()
        .logs("Using kubectl v1.34.3 for server v1.34.3: the built-in extra one matches");
    assert_eq!(mixin.mirror_requests(), [""; 0]);
}

#[test]
fn a_newer_kubectl_is_kept_unless_backwards_compatibility_is_off() {
    let eks = FaultProxy::claiming_version(Cluster::shared(), "v1.31.4-eks-2d5f260");
    let mirror = Releases::default()
        .with_sha256(&binary_path("v1.31.4"), real_kubectl(OLD))
        .serve();
    let mixin = Mixin::offline()
        .kubeconfig(eks.kubeconfig())
        .mirror(&mirror);
    install(&mixin)
        .success()
        .logs("Using kubectl v1.34.3 for server v1.31.4: the one on PATH is newer")
        .logs("more than one minor version");
    assert_eq!(mirror.paths(), [""; 0]);

    let mixin = mixin.config(r#"{"dynamicDownload": {"useBackwardsCompatible": false}}"#);
    install(&mixin)
        .success()
        .logs("Using kubectl v1.31.4 for server v1.31.4: downloaded")
        .never_says("warning");
}

#[test]
fn with_downloads_disabled_the_nearest_is_used_and_no_request_leaves() {
    let mirror = Releases::of(&[SERVER]).serve();
    let mixin = outdated(&mirror).config(DISABLED);
    install(&mixin)
        .success()
        .logs(FELL_BACK)
        .logs("downloads are disabled")
        .logs("more than one minor version");
    build_in(&mixin, "1.33.4");
    install(&mixin)
        .success()
        .logs("Using kubectl v1.33.4 for server v1.34.3: the built-in extra")
        .never_says("warning");
    assert_eq!(mirror.paths(), [""; 0]);
}

#[test]
fn an_older_kubectl_gives_way_to_a_download_that_later_steps_reuse() {
    let mirror = Releases::default()
        .with_sha256(&binary_path(SERVER), real_kubectl("1.34.3"))
        .serve();
    let mixin = outdated(&mirror);
    install(&mixin)
        .success()
        .logs(DOWNLOADED)
        .never_says("warning");
    let asked = mirror.paths();
    install(&mixin).success().logs(CACHED);
    let report = mixin
        .run(&["kubectl", "--", "version", "-o", "json"], "")
        .success()
        .json();
    assert_eq!(report["clientVersion"]["minor"], "34");
    assert_eq!((mirror.paths(), downloads(&mirror)), (asked, 1));
    assert_eq!(
        fs::read_link(mixin.folder("bin").join("kubectl")).unwrap(),
        kubectl_path(OLD)
    );
}

#[test]
fn an_unreachable_cluster_downloads_nothing() {
    let mixin = Mixin::offline().kubectl(OLD);
    install(&mixin)
        .failure()
        .logs("connection refused")
        .never_says("download");
    assert_eq!(mixin.mirror_requests(), [""; 0]);
}

#[test]
fn a_download_that_rejects_the_kubeconfig_gives_way_to_the_one_on_path() {
    let picky = r#"#!/bin/sh
        [ "$1" = version ] && echo '{"clientVersion": {"gitVersion": "v1.34.3"}}' && exit
        echo 'error: exec plugin: invalid apiVersion "client.authentication.k8s.io/v1alpha1"' >&2; exit 1"#;
    let mirror = Releases::default()
        .with_sha256(&binary_path(SERVER), picky.into())
        .serve();
    install(&outdated(&mirror))
        .success()
        .logs("invalid apiVersion")
        .logs("Using kubectl v1.31.4");
}

#[test]
fn a_bad_configuration_in_the_environment_is_named() {
    for (config, cause) in [
        ("{", "line 1"),
        (
            r#"{"dynamicDownload": {"versionMatch": "major"}}"#,
            "dynamicDownload.versionMatch",
        ),
        (
            r#"{"mirror": "ftp://me:hunter2@127.0.0.1"}"#,
            "not an HTTP or HTTPS URL",
        ),
    ] {
        let mixin = Mixin::on(Cluster::shared()).config(config);
        install(&mixin)
            .failure()
            .logs("KUBERNETES_MIXIN_CONFIG")
            .logs(cause)
            .never_says("hunter2");
    }
}
