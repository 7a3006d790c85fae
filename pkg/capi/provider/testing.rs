//! What the tests of providers and templates share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Catalog, CatalogSettings, Provider, Release};
use crate::capi::variables::{Values, Variables};

#[allow(dead_code, unused_imports)]
#[path = "../../../tests/support"]
pub mod web {
    mod response;
    mod server;
    mod tls;
    mod waiting;
    mod wire;

    pub use response::Response;
    pub use server::Server;
    use tls::authority_pem;
}

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn testdata() -> PathBuf {
    Path::new(ROOT).join("testdata/providers")
}

pub fn shared_data() -> Option<PathBuf> {
    or_skipped(
        Path::new(ROOT).join("../shared/data").canonicalize().ok(),
        "../shared/data",
    )
}

fn or_skipped<T>(found: Option<T>, what: &str) -> Option<T> {
    if found.is_none() {
        harness::skipped(&format!("there is no {what}"));
    }
    found
}

/// Each label and version in a repository.
pub fn releases_in(repository: &Path) -> Vec<(String, String)> {
    let versions = |label: String| {
        names_in(&repository.join(&label))
            .into_iter()
            .map(move |it| (label.clone(), it))
    };
    names_in(repository)
        .into_iter()
        .flat_map(versions)
        .collect()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

pub fn values(pairs: &[(&str, &str)]) -> Values {
    pairs
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect()
}

pub fn variables(pairs: &[(&str, &str)]) -> Variables {
    Variables::default().overridden_by(&values(pairs))
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn failure<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().expect("it succeeded"))
}

pub async fn catalog_of(repository: impl AsRef<Path>) -> anyhow::Result<Catalog> {
    let repository = Some(repository.as_ref().to_str().unwrap().into());
    Catalog::open(
        &CatalogSettings {
            repository,
            ..Default::default()
        },
        &Values::new(),
    )
    .await
}

pub async fn release_in(repository: impl AsRef<Path>, provider: &Provider) -> Release {
    catalog_of(repository)
        .await
        .unwrap()
        .releases(provider)
        .await
        .unwrap()
        .choose(None)
        .await
        .unwrap()
}

/// The real clusterctl, with a home and configuration of its own and no cluster.
pub struct Clusterctl {
    program: PathBuf,
    pub home: tempfile::TempDir,
}

impl Clusterctl {
    pub fn find() -> Option<Self> {
        let program =
            std::env::var_os("TEST_PEERS").map(|folder| Path::new(&folder).join("clusterctl"));
        let program = or_skipped(
            program.filter(|program| program.is_file()),
            "clusterctl in TEST_PEERS",
        )?;
        let clusterctl = Self {
            program,
            home: tempfile::tempdir().unwrap(),
        };
        clusterctl.configure("{}");
        write(
            clusterctl.home.path().join("kubeconfig"),
            "apiVersion: v1\nkind: Config\n",
        );
        Some(clusterctl)
    }

    pub fn configure(&self, config: impl ToString) {
        write(self.home.path().join("clusterctl.yaml"), config.to_string());
    }

    /// Its standard output, or else its standard error.
    pub fn run(&self, arguments: &[&str], variables: &Values) -> Result<String, String> {
        let home = self.home.path();
        let mut command = Command::new(&self.program);
        command
            .env_clear()
            .envs(variables)
            .env("HOME", home)
            .env("KUBECONFIG", home.join("kubeconfig"));
        command
            .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true")
            .env("GOPROXY", "off")
            .current_dir(home);
        let output = command
            .args(arguments)
            .arg("--config=clusterctl.yaml")
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr))
        }
    }
}

/// Fails at the first place where two lists of objects differ.
pub fn assert_same(what: &str, ours: Vec<serde_json::Value>, theirs: Vec<serde_json::Value>) {
    assert!(!ours.is_empty(), "{what}");
    let patch = json_patch::diff(&ours.into(), &theirs.into());
    assert!(
        patch.is_empty(),
        "{what}: clusterctl differs in {} places: {:?}",
        patch.len(),
        patch.first()
    );
}
