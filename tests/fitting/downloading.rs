//! What is asked of a mirror, and what is accepted from it.

use super::releases::*;
use super::*;
use crate::support::{FaultProxy, Response};

#[test]
fn minor_takes_the_newest_patch_and_exact_the_servers_own() {
    let mirror = Releases::of(&[SERVER, "v1.34.9"])
        .announcing("stable-1.34", "v1.34.9")
        .serve();
    install(&outdated(&mirror).config(EXACT))
        .success()
        .logs(DOWNLOADED);
    assert_eq!(
        mirror.paths(),
        [binary_path(SERVER) + ".sha256", binary_path(SERVER)]
    );
    install(&outdated(&mirror))
        .success()
        .logs("Using kubectl v1.34.9 for server v1.34.3: downloaded");
}

#[test]
fn a_vendors_suffix_stays_out_of_the_url() {
    let k3s = FaultProxy::claiming_version(Cluster::shared(), "v1.32.2+k3s1");
    let mirror = Releases::of(&["v1.32.2"]).serve();
    let mixin = outdated(&mirror).kubeconfig(k3s.kubeconfig()).config(EXACT);
    install(&mixin)
        .success()
        .logs("Using kubectl v1.32.2 for server v1.32.2: downloaded");
}

#[test]
fn a_marker_that_leads_nowhere_gives_way_to_the_servers_version() {
    for marker in ["v1.34.9", "v1.35.0", "<html>Sign in</html>"] {
        let mirror = Releases::of(&[SERVER, "v1.35.0"])
            .announcing("stable-1.34", marker)
            .serve();
        install(&outdated(&mirror))
            .success()
            .logs(DOWNLOADED)
            .never_says("warning");
    }
}

#[test]
fn a_sha512_will_do_where_there_is_no_sha256() {
    let mirror = Releases::default()
        .with_sha512(&binary_path(SERVER), kubectl_claiming(SERVER))
        .serve();
    install(&outdated(&mirror)).success().logs(DOWNLOADED);
}

#[test]
fn the_client_archive_is_used_where_a_mirror_has_only_that() {
    for prefix in ["", "/release"] {
        let path = format!("{prefix}{}", archive_path(SERVER));
        let mirror = Releases::default()
            .with_sha512(&path, archive("kubectl", &kubectl_claiming(SERVER)))
            .serve();
        let mixin = outdated(&mirror);
        install(&mixin).success().logs(DOWNLOADED);
        assert!(
            files(&mixin.folder("cache"))
                .iter()
                .all(|file| file.extension().is_none())
        );
    }
}

#[test]
fn a_bad_download_fails_exact_and_only_warns_minor_and_is_never_kept() {
    let (bare, packed, good) = (
        binary_path(SERVER),
        archive_path(SERVER),
        kubectl_claiming(SERVER),
    );
    let nothing = Releases::default;
    for (releases, cause) in [
        (nothing(), format!("{bare}.sha256`: HTTP 404")),
        (
            nothing().file(&bare, good),
            format!("{bare}.sha256`: HTTP 404"),
        ),
        (
            Releases::of(&[SERVER]).file(&bare, "<Error>NoSuchKey</Error>"),
            "but the mirror publishes".into(),
        ),
        (
            Releases::of(&[SERVER]).file(&format!("{bare}.sha256"), "<html>"),
            "holds no checksum".into(),
        ),
        (
            nothing().with_sha256(&bare, kubectl_claiming("v1.20.3")),
            "served kubectl v1.20.3".into(),
        ),
        (
            nothing().with_sha256(&bare, b"#!/bin/sh\nexit 1".into()),
            "is no working kubectl".into(),
        ),
        (
            nothing().with_sha256(&packed, archive("kubeadm", b"")),
            "no whole `kubernetes/client/bin/kubectl`".into(),
        ),
        (
            nothing().with_sha256(&packed, b"this is not gzip".into()),
            "cannot unpack".into(),
        ),
    ] {
        let mirror = releases.serve();
        let mixin = outdated(&mirror);
        install(&mixin)
            .success()
            .logs("warning: cannot download kubectl")
            .logs(&cause)
            .logs(FELL_BACK);
        let mixin = mixin.config(EXACT);
        install(&mixin)
            .failure()
            .logs(&format!("v1.34.3 for {OS}/{ARCH}"))
            .logs(&cause)
            .logs("dynamicDownload.disabled");
        assert_eq!(executables(&mixin.folder("cache")), Vec::<PathBuf>::new());
    }
}

#[test]
fn a_release_that_was_missing_is_asked_for_again() {
    let (releases, published) = (Releases::of(&[SERVER]), tempfile::tempdir().unwrap());
    let flag = published.path().join("yes");
    let mirror = Server::http(move |request| {
        if flag.exists() {
            releases.answer(request)
        } else {
            Response::not_found()
        }
    });
    let mixin = outdated(&mirror).env("CNAB_REVISION", "1");
    install(&mixin).success().logs(FELL_BACK);
    fs::write(published.path().join("yes"), "").unwrap();
    install(&mixin).success().logs(DOWNLOADED);
}

#[test]
fn a_download_past_the_limit_is_refused_unread() {
    let releases = Releases::of(&[SERVER]);
    let mirror = Server::http(move |request| match request.path().ends_with("/kubectl") {
        true => Response::ok("x")
            .header("Content-Length", "9000000000")
            .stall_after(1),
        false => releases.answer(request),
    });
    install(&outdated(&mirror).config(EXACT))
        .failure()
        .logs("larger than the limit");
    assert_eq!(downloads(&mirror), 1);
}

#[test]
fn the_variable_overrides_the_configured_mirror() {
    let (configured, preferred) = (
        Releases::of(&[SERVER]).serve(),
        Releases::of(&[SERVER]).serve(),
    );
    let config = format!(r#"{{"mirror": "{}/k8s/"}}"#, configured.url());
    install(&outdated(&preferred).config(&config))
        .success()
        .logs(&format!("{DOWNLOADED} {}", preferred.url()));
    assert_eq!(configured.paths(), [""; 0]);
    install(
        &outdated(&preferred)
            .config(&config)
            .env("KUBERNETES_MIXIN_MIRROR", ""),
    )
    .success()
    .logs(DOWNLOADED);
    assert_eq!(
        configured.paths().last().unwrap(),
        &format!("/k8s{}", binary_path(SERVER))
    );
}
