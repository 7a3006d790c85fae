//! The lines in a real image, built by buildah with no container engine. These tests need root.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::build;
use crate::fitting::releases::{Releases, binary_path, downloads, real_kubectl};
use crate::support::{Cluster, Outcome, Response, Running, Server, payload, skipped};

/// What Porter's own Dockerfile does ahead of the mixins' lines, and after them.
const BEFORE: &str = "FROM localhost/base
ARG BUNDLE_DIR=/cnab/app
RUN useradd nonroot -m -u 65532 -g 0 -o
RUN --mount=type=cache,target=/var/cache/apt --mount=type=cache,target=/var/lib/apt \\
    apt-get update && apt-get install -y ca-certificates
";
const AFTER: &str = "COPY app ${BUNDLE_DIR}
RUN chgrp -R 0 /cnab && chmod -R g=u /cnab
USER 65532
WORKDIR ${BUNDLE_DIR}
";

/// An image store of its own, with a build context beside it.
struct Buildah(TempDir);

impl Buildah {
    fn with_base(root: &Path) -> Self {
        let buildah = Self(TempDir::new().unwrap());
        fs::create_dir_all(buildah.path("context/app/porter/outputs")).unwrap();
        buildah
            .run(&["from", "--name", "base", "scratch"], "")
            .success();
        buildah
            .run(&["add", "base", root.to_str().unwrap(), "/"], "")
            .success();
        buildah
            .run(
                &[
                    "config",
                    "--env",
                    "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                    "base",
                ],
                "",
            )
            .success();
        buildah
            .run(&["commit", "--rm", "base", "localhost/base"], "")
            .success();
        buildah
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn run(&self, arguments: &[&str], stdin: &str) -> Outcome {
        let mut command = Command::new("buildah");
        command
            .args(["--storage-driver", "vfs", "--root"])
            .arg(self.path("store"));
        command
            .arg("--runroot")
            .arg(self.path("run"))
            .args(arguments)
            .current_dir(self.path("context"));
        Running::start(
            command
                .env("BUILDAH_ISOLATION", "chroot")
                .env("TMPDIR", self.0.path()),
            stdin,
        )
        .wait()
    }

    /// Builds an image, and makes a container of it that is called `bundle`.
    fn build(&self, dockerfile: &str, flags: &[&str]) -> Outcome {
        fs::write(self.path("context/Dockerfile"), dockerfile).unwrap();
        let built = self.run(
            &[
                &["build", "--pull-never", "-t", "localhost/bundle"],
                flags,
                &["."],
            ]
            .concat(),
            "",
        );
        built.success();
        self.run(
            &[
                "from",
                "--pull-never",
                "--name",
                "bundle",
                "localhost/bundle",
            ],
            "",
        )
        .success();
        built
    }

    fn shell(&self, script: &str) -> Outcome {
        self.run(&["run", "bundle", "--", "sh", "-c", script], "")
    }
}

fn named_by(variable: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        skipped(&format!("{variable} is not set"));
    }
    path
}

#[test]
fn a_debian_image_is_built_and_runs_a_step_as_any_user() {
    let Some(root) = named_by("TEST_IMAGE_BASE") else {
        return;
    };
    let releases =
        ["1.25.3", "1.31.4", "1.34.3"]
            .iter()
            .fold(Releases::default(), |releases, version| {
                releases.with_sha256(&binary_path(&format!("v{version}")), real_kubectl(version))
            });
    let mirror = releases.announcing("stable-1.31", "v1.31.4").serve();
    let url = format!("{}/it's $HOME", mirror.url());
    let lines =
        build(&json!({"clientVersion": "1.31", "extraClientVersions": ["1.25.3"], "mirror": url}))
            .success();

    let (buildah, cluster) = (Buildah::with_base(&root), Cluster::shared());
    fs::copy(
        env!("CARGO_BIN_EXE_kubernetes"),
        buildah.path("context/app/mixin"),
    )
    .unwrap();
    fs::copy(cluster.kubeconfig(), buildah.path("context/app/kubeconfig")).unwrap();
    fs::write(
        buildah.path("context/app/map.yaml"),
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}",
    )
    .unwrap();
    buildah.build(&[BEFORE, &lines.stdout, AFTER].concat(), &[]);
    buildah
        .shell("id -u; curl --version; kubectl version --client")
        .success()
        .prints("65532\ncurl")
        .prints("v1.31.4");
    buildah
        .shell("/usr/local/lib/kubectl/v1.25.3/kubectl version --client")
        .success()
        .prints("v1.25.3");

    for (user, home, cache) in [
        ("65532", "/home/nonroot", "/home/nonroot/.cache"),
        ("4242:0", "/", "/tmp"),
    ] {
        let namespace = cluster.namespace();
        let step = format!("manifests: [map.yaml]\nnamespace: {namespace}\nkubeConfig: kubeconfig");
        let home = format!("HOME={home}");
        let arguments = [
            "run",
            "--user",
            user,
            "--env",
            &home,
            "--env",
            "TMPDIR=/tmp",
            "bundle",
            "--",
            "./mixin",
            "install",
        ];
        let install = || {
            buildah
                .run(&arguments, &payload("install", &[&step]))
                .success()
                .never_says("warning:")
        };
        install().logs("Using kubectl v1.34.3 for server v1.34.3: downloaded");
        install().logs("the cached one matches");
        assert!(cluster.get("configmap/a", &namespace).is_some());
        buildah
            .run(&["run", "--user", user, "bundle", "--", "ls", cache], "")
            .success()
            .prints("porter-kubernetes");
    }
    assert_eq!(downloads(&mirror), 4);
    assert!(
        mirror
            .paths()
            .iter()
            .all(|path| path.starts_with("/it%27s%20%24HOME/")),
        "{:?}",
        mirror.paths()
    );
}

#[test]
fn a_busybox_image_is_built_from_a_mirror_that_needs_the_build_secret() {
    let Some(busybox) = named_by("TEST_IMAGE_BASE").and_then(|_| named_by("TEST_BUSYBOX")) else {
        return;
    };
    let root = TempDir::new().unwrap();
    for folder in ["bin", "etc", "tmp"] {
        fs::create_dir(root.path().join(folder)).unwrap();
    }
    fs::copy(busybox, root.path().join("bin/busybox")).unwrap();
    let releases = Releases::default().with_sha256(&binary_path("v1.34.3"), real_kubectl("1.34.3"));
    let mirror = Server::http(move |request| match request.header("Authorization") {
        Some(_) => releases.answer(request),
        None => Response::status(401),
    });
    let lines = build(&json!({"mirror": mirror.url()})).success().stdout;

    let buildah = Buildah::with_base(root.path());
    fs::write(
        buildah.path("secret"),
        format!("http://me:hunter2@{}", mirror.address()),
    )
    .unwrap();
    let dockerfile = format!(
        "FROM localhost/base\nRUN [\"/bin/busybox\", \"--install\", \"-s\", \"/bin\"]\n{lines}"
    );
    buildah
        .build(
            &dockerfile,
            &["--secret", "id=KUBERNETES_MIXIN_MIRROR,src=../secret"],
        )
        .never_says("hunter2");
    // Some builds of kubectl need a dynamic loader, which this root lacks.
    let digest = hex::encode(Sha256::digest(real_kubectl("1.34.3")));
    buildah
        .shell("sha256sum $(which kubectl); env; cat /run/secrets/*")
        .prints(&digest)
        .never_says("hunter2");
    buildah
        .run(&["inspect", "localhost/bundle"], "")
        .success()
        .prints("KUBERNETES_MIXIN_CONFIG")
        .never_says("hunter2");
}
