//! A bundle's image and its containers, with no container engine: the machine's own `/usr`, read-only, is the base.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::client::{Porter, copy_folder};
use crate::support::{Outcome, Running, Server, authority_pem};

/// Takes the root, the user and the command. The mounts are in a namespace that ends with the command.
const ENTER: &str = r#"
    set -eu; cd "$1"; user=$2; shift 2
    for folder in usr bin sbin lib lib64; do
        if [ -d /$folder ]; then mkdir -p $folder; mount --rbind -o ro /$folder $folder; fi
    done
    for folder in dev proc; do mkdir -p $folder; mount --rbind /$folder $folder; done
    mount --bind usr-local usr/local
    exec unshare --map-user=$user --map-group=0 --root=. --wd=/cnab/app "$@""#;

pub struct Image {
    root: TempDir,
    /// What `ENV` lines set, and whatever else every container is to have.
    pub environment: BTreeMap<String, String>,
}

impl Image {
    /// Carries out this mixin's lines of the Dockerfile that Porter generates, with `mirror` as the build secret.
    pub fn build(porter: &Porter, mirror: &Server) -> Self {
        let dockerfile = porter.generate().replace("\\\n", "");
        let mut image = Self {
            root: TempDir::new().unwrap(),
            environment: BTreeMap::new(),
        };
        let root = image.root.path();
        for folder in ["cnab/app", "usr-local", "tmp", "home/nonroot"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        write(
            root,
            "/etc/passwd",
            "nonroot:x:65532:0::/home/nonroot:/bin/sh\n",
        );
        write(root, "/etc/ssl/certs/ca-certificates.crt", authority_pem());

        let script = dockerfile
            .lines()
            .find_map(|line| Some(&line[line.find("set -eu; mirror=")?..]))
            .unwrap();
        let secret = write(root, "/run/secrets/KUBERNETES_MIXIN_MIRROR", mirror.url());
        enter(root, 0, &BTreeMap::new(), &["sh", "-c", script]).success();
        fs::remove_file(secret).unwrap();

        copy_folder(&porter.sandbox.path(""), &root.join("cnab/app"), "--link");
        copy_folder(
            &porter.sandbox.path(".cnab"),
            &root.join("cnab"),
            "--remove-destination",
        );
        let config = dockerfile
            .lines()
            .find_map(|line| line.strip_prefix("ENV KUBERNETES_MIXIN_CONFIG="))
            .unwrap();
        image.environment.insert(
            "KUBERNETES_MIXIN_CONFIG".into(),
            config.trim_matches('\'').into(),
        );
        image
            .environment
            .insert("KUBERNETES_MIXIN_MIRROR".into(), mirror.url());
        image
    }

    /// Runs the image's command, which is `porter run`, in a new container as uid 65532.
    pub fn run(
        &self,
        environment: &BTreeMap<String, String>,
        files: &BTreeMap<String, String>,
    ) -> Container {
        let root = TempDir::new().unwrap();
        copy_folder(self.root.path(), root.path(), "--link");
        files
            .iter()
            .for_each(|(path, content)| drop(write(root.path(), path, content)));
        let environment = self
            .environment
            .clone()
            .into_iter()
            .chain(environment.clone())
            .collect();
        Container {
            outcome: enter(root.path(), 65532, &environment, &["/cnab/app/run"]),
            root,
        }
    }
}

pub struct Container {
    pub outcome: Outcome,
    root: TempDir,
}

impl Container {
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        fs::read(self.root.path().join(path.trim_start_matches('/'))).ok()
    }
}

pub fn write(root: &Path, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = root.join(path.trim_start_matches('/'));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // It may be a link to the image's file.
    let _ = fs::remove_file(&path);
    fs::write(&path, content).unwrap();
    path
}

fn enter(
    root: &Path,
    user: u32,
    environment: &BTreeMap<String, String>,
    program: &[&str],
) -> Outcome {
    let mut command = Command::new("unshare");
    command
        .args(["--mount", "sh", "-c", ENTER, "sh"])
        .arg(root)
        .arg(user.to_string())
        .args(program);
    command
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("HOME", "/home/nonroot")
        .envs(environment);
    Running::start(&mut command, "").wait_at_most(std::time::Duration::from_secs(900))
}
