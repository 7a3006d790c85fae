//! The RUN instruction, run by a shell in a sandbox that has stand-ins for package managers.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{build, instructions};
use crate::fitting::releases::*;
use crate::support::{ClosedPort, Mixin, Outcome, Response, Running, Server, skipped};

const UTILITIES: &str =
    "sh chmod cp grep gzip head mkdir mktemp rm sha256sum sha512sum sleep tail tar tr uname";
const PINNED: &str = "v1.34.3";

/// A base image: the programs on its `PATH`, and its own `/usr/local`, `/etc` and `/run`.
struct Base(Mixin);

impl Base {
    fn with(programs: &str) -> Self {
        Self::of(programs, |name| which::which(name).unwrap())
    }

    fn of(programs: &str, find: impl Fn(&str) -> PathBuf) -> Self {
        let sandbox = Mixin::offline().without_kubectl();
        for name in UTILITIES.split(' ').chain(programs.split_whitespace()) {
            symlink(find(name), sandbox.folder("bin").join(name)).unwrap();
        }
        Self(sandbox)
    }

    /// Adds a package manager that notes its calls, and can install curl and, as `moby-cli`, Docker's client.
    fn and_manager(self, name: &str) -> Self {
        let (curl, bin) = (which::which("curl").unwrap(), self.0.folder("bin"));
        let install = format!("ln -s '{}' '{}'", curl.display(), bin.display());
        self.0.script(
            name,
            &format!(r#"echo "$*" >>calls; case " $* " in *" curl "*) {install};; *" docker-cli "*) exit 1;; *" moby-cli "*) ln -s /bin/true '{}/docker';; esac"#, bin.display()),
        );
        self
    }

    fn calls(&self) -> String {
        fs::read_to_string(self.0.path("calls")).unwrap_or_default()
    }

    fn run(&self, mirror: &str, mut config: Value) -> Outcome {
        config["mirror"] = mirror.into();
        let run = instructions(&build(&config).success().stdout).remove(0);
        let mut script = run[run.find("set -eu").unwrap()..].to_owned();
        for folder in ["/usr/local/", "/etc/ssl/", "/run/secrets/"] {
            script = script.replace(folder, &format!(".{folder}"));
        }
        if let Ok(digest) = fs::read_to_string(self.0.path("kind.sha256")) {
            let pinned = regex::Regex::new("expected=[0-9a-f]{64}").unwrap();
            script = pinned
                .replace_all(&script, format!("expected={digest}"))
                .into();
        }
        let outcome = Running::start(
            self.0
                .command(self.0.folder("bin").join("sh"))
                .args(["-c", &script]),
            "",
        )
        .wait();
        assert_eq!(
            fs::read_dir(self.0.folder("tmp")).unwrap().count(),
            0,
            "{outcome}"
        );
        outcome
    }

    #[track_caller]
    fn has(&self, folder: &str, version: &str) {
        let path = self.0.path(&format!("usr/local/{folder}/kubectl"));
        assert_eq!(fs::read(&path).unwrap(), kubectl_claiming(version));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    }
}

/// Runs `test` on a base with curl, on one with GNU wget, and on one that has only BusyBox, as Alpine does.
fn with_each_downloader(test: impl Fn(&dyn Fn() -> Base)) {
    test(&|| Base::with("curl"));
    match which::which("wget") {
        Ok(_) => test(&|| Base::with("wget")),
        Err(_) => skipped("in part: there is no `wget`"),
    }
    match std::env::var_os("TEST_BUSYBOX")
        .map(PathBuf::from)
        .or_else(|| which::which("busybox").ok())
    {
        Some(busybox) => test(&|| Base::of("wget", |_| busybox.clone())),
        None => skipped("in part: TEST_BUSYBOX names no `busybox`"),
    }
}

#[test]
fn every_form_of_version_and_release_is_installed() {
    let mirror = Releases::of(&["v1.30.5", "v1.35.1"])
        .announcing("stable-1.30", "v1.30.5")
        .announcing("stable", "v1.35.1")
        .with_sha512(&binary_path("v1.15.5"), kubectl_claiming("v1.15.5"))
        .with_sha512(
            &archive_path("v1.31.4"),
            archive("kubectl", &kubectl_claiming("v1.31.4")),
        )
        .serve();
    with_each_downloader(|base| {
        let base = base();
        let config = json!({"clientVersion": "1.30", "extraClientVersions": ["latest", "1.15.5", "v1.31.4"]});
        base.run(&mirror.url(), config).success();
        base.has("bin", "v1.30.5");
        for extra in ["v1.35.1", "v1.15.5", "v1.31.4"] {
            base.has(&format!("lib/kubectl/{extra}"), extra);
        }
    });
}

#[test]
fn a_bad_download_fails_the_build_and_installs_nothing() {
    let bare = binary_path(PINNED);
    for (releases, version, cause) in [
        (Releases::default(), PINNED, "404"),
        (
            Releases::default().file(&bare, "unverified"),
            PINNED,
            "with its checksum",
        ),
        (
            Releases::of(&[PINNED]).file(&bare, "<Error>NoSuchKey</Error>"),
            PINNED,
            "but the mirror publishes",
        ),
        (
            Releases::of(&[PINNED]).file(&format!("{bare}.sha256"), ""),
            PINNED,
            "but the mirror publishes",
        ),
        (
            Releases::default().with_sha256(&archive_path(PINNED), archive("kubeadm", b"")),
            PINNED,
            "holds no kubectl",
        ),
        (Releases::default(), "1.34", "release/stable-1.34.txt"),
        (
            Releases::default().announcing("stable", "../$(id)"),
            "latest",
            "holds no version",
        ),
    ] {
        let mirror = releases.serve();
        with_each_downloader(|base| {
            let base = base();
            base.run(&mirror.url(), json!({"clientVersion": version}))
                .failure()
                .logs(cause)
                .logs(&mirror.url());
            assert!(!base.0.path("usr").exists());
        });
    }
}

#[test]
fn a_fault_that_passes_is_retried() {
    with_each_downloader(|base| {
        let (releases, first) = (Releases::of(&[PINNED]), std::sync::Once::new());
        let mirror = Server::http(move |request| {
            let mut answer = releases.answer(request);
            first.call_once(|| answer = Response::status(503));
            answer
        });
        let base = base();
        base.run(&mirror.url(), json!({})).success();
        base.has("bin", PINNED);
    });
}

#[test]
fn the_build_secret_signs_in_to_the_mirror_and_is_never_shown() {
    let (releases, closed) = (Releases::of(&[PINNED]), ClosedPort::reserve());
    let mirror = Server::http(move |request| {
        // `me:hunter2`, in base64.
        match request.header("Authorization") == Some("Basic bWU6aHVudGVyMg==")
            && request.query("key").is_some()
        {
            true => releases.answer(request),
            false => Response::status(401).header("WWW-Authenticate", "Basic realm=\"mirror\""),
        }
    });
    with_each_downloader(|base| {
        let base = base();
        let run = |user: &str, address| {
            base.0.write(
                "run/secrets/KUBERNETES_MIXIN_MIRROR",
                format!("http://{user}:hunter2@{address}/?key=hunter2\n"),
            );
            base.run(&mirror.url(), json!({})).never_says("hunter2")
        };
        run("you", mirror.address()).failure();
        run("me", closed.address()).failure();
        run("me", mirror.address()).success();
        base.has("bin", PINNED);
    });
}

#[test]
fn curl_comes_from_whichever_package_manager_the_base_has() {
    let mirror = Releases::of(&[PINNED]).serve();
    for (manager, calls) in [
        (
            "apt-get",
            "update\ninstall -y --no-install-recommends curl ca-certificates\n",
        ),
        ("apk", "add --no-cache curl ca-certificates\n"),
        ("dnf", "install -y curl ca-certificates\n"),
        ("microdnf", "install -y curl ca-certificates\n"),
        ("yum", "install -y curl ca-certificates\n"),
    ] {
        let base = Base::with("").and_manager(manager);
        base.run(&mirror.url(), json!({})).success();
        base.has("bin", PINNED);
        assert_eq!(base.calls(), calls);
    }
    Base::with("")
        .run(&mirror.url(), json!({}))
        .failure()
        .logs("add curl or wget to the base image");
}

#[test]
fn no_package_is_installed_where_a_downloader_is_at_hand_except_curl_on_apt_bases() {
    let mirror = Releases::of(&[PINNED]).serve();
    with_each_downloader(|base| {
        let alpine = base().and_manager("apk").and_manager("dnf");
        alpine.run(&mirror.url(), json!({})).success();
        assert_eq!(alpine.calls(), "");
        let debian = base().and_manager("apt-get");
        debian.run(&mirror.url(), json!({})).success();
        assert!(
            debian.0.folder("bin").join("curl").exists()
                && debian.calls().contains("ca-certificates")
        );
    });
}

#[test]
fn curl_is_installed_when_wget_keeps_failing() {
    let mirror = Releases::of(&[PINNED]).serve();
    let base = Base::with("").and_manager("apk");
    base.0
        .script("wget", "echo 'wget: error getting response' >&2; exit 1");
    base.run(&mirror.url(), json!({})).success();
    base.has("bin", PINNED);
}

#[test]
fn the_images_own_architecture_is_downloaded() {
    let path = format!("/release/{PINNED}/bin/linux/arm64/kubectl");
    let mirror = Releases::default()
        .with_sha256(&path, kubectl_claiming(PINNED))
        .serve();
    let base = Base::with("curl");
    base.0.script("uname", "echo aarch64");
    base.run(&mirror.url(), json!({})).success();
    base.has("bin", PINNED);
    base.0.script("uname", "echo vax");
    base.run(&mirror.url(), json!({}))
        .failure()
        .logs("kubectl is not released for vax");
}

#[test]
fn a_local_cluster_brings_the_pinned_kind_and_a_docker_client() {
    let mirror = Releases::of(&[PINNED])
        .file("/kind/v0.32.0/kind-linux-amd64", "kind")
        .file("/own/v0.32.0/kind-linux-amd64", "kind")
        .serve();
    let own = |folder: &str| json!({"mirror": format!("{}/{folder}", mirror.url())});
    for setting in [json!(true), own("own")] {
        let base = Base::with("curl").and_manager("dnf");
        base.0.script("uname", "echo x86_64");
        let run = |setting: &Value| base.run(&mirror.url(), json!({"localCluster": setting}));
        let kind = base.0.path("usr/local/bin/kind");
        run(&own("absent")).failure().logs("localCluster.mirror");
        run(&setting)
            .failure()
            .logs("but kind v0.32.0 has 50030de2");
        assert!(!kind.exists());

        base.0
            .write("kind.sha256", hex::encode(Sha256::digest("kind")));
        run(&setting).success();
        assert_eq!(fs::read_to_string(kind).unwrap(), "kind");
        assert!(base.calls().ends_with("install -y moby-cli\n"));
    }
    build(&json!({"localCluster": true}))
        .success()
        .prints("kind_mirror='https://github.com/kubernetes-sigs/kind/releases/download';");
    build(&json!({"localCluster": {"mirror": "http://me:hunter2@127.0.0.1:1"}}))
        .failure()
        .never_says("hunter2");
}
