//! A real Porter, with a home of its own and nothing to reach but the test's servers.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{ClosedPort, Mixin, Outcome, Running, in_private_network, peer, project_path};

pub const MIXIN: &str = env!("CARGO_BIN_EXE_kubernetes");

pub struct Porter {
    /// Its working folder is the bundle's.
    pub sandbox: Mixin,
    _no_docker: ClosedPort,
}

/// Calls `test` in a private network, with a Porter that has no mixin yet.
pub fn with_porter(test: impl FnOnce(Porter)) {
    let Some(program) = peer("porter") else {
        return;
    };
    in_private_network(|| test(Porter::new(&program)));
}

impl Porter {
    fn new(program: &Path) -> Self {
        let (sandbox, no_docker) = (Mixin::offline(), ClosedPort::reserve());
        let home = sandbox.folder("home").join(".porter");
        fs::create_dir_all(home.join("runtimes")).unwrap();
        fs::copy(program, home.join("runtimes/porter-runtime")).unwrap();
        let sandbox = sandbox
            .program(program)
            .env("PORTER_HOME", home)
            .env("PORTER_TELEMETRY_ENABLED", "false")
            .env("PORTER_PLUGIN_START_TIMEOUT", "120s")
            .env("DOCKER_HOST", format!("tcp://{}", no_docker.address()));
        Self {
            sandbox,
            _no_docker: no_docker,
        }
    }

    pub fn home(&self) -> PathBuf {
        self.sandbox.folder("home").join(".porter")
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.sandbox.run(arguments, "")
    }

    /// Runs the mixin as the bundle's author would.
    #[track_caller]
    pub fn mixin(&self, arguments: &[&str]) -> Outcome {
        Running::start(self.sandbox.command(MIXIN).args(arguments), "").wait()
    }

    pub fn with_mixin(self) -> Self {
        self.mixin(&["self-install"]).success();
        self
    }

    pub fn add_mixin(&self, name: &str, executable: &Path) {
        let folder = self.home().join("mixins").join(name);
        fs::create_dir_all(folder.join("runtimes")).unwrap();
        for file in [name.to_owned(), format!("runtimes/{name}-runtime")] {
            fs::copy(executable, folder.join(file)).unwrap();
        }
    }

    pub fn copy_example(&self, name: &str) {
        copy_folder(
            &project_path("examples").join(name),
            &self.sandbox.path(""),
            "--archive",
        );
    }

    /// Writes a `porter.yaml` with these mixins and actions.
    pub fn write_bundle(&self, body: &str) {
        let head = "schemaVersion: 1.0.1\nname: test\nversion: 0.1.0\nregistry: localhost:5000\n";
        self.sandbox.write(
            "porter.yaml",
            format!("{head}{}", crate::support::dedent(body)),
        );
    }

    /// `porter build` as far as it goes with no Docker. Returns the Dockerfile.
    #[track_caller]
    pub fn generate(&self) -> String {
        // With the tags preserved, Porter asks no registry for an image's digest.
        self.run(&["build", "--force", "--preserve-tags"])
            .failure()
            .logs("unable to build bundle image");
        fs::read_to_string(self.sandbox.path(".cnab/Dockerfile")).unwrap()
    }
}

/// `how` is an option of `cp`.
pub fn copy_folder(from: &Path, to: &Path, how: &str) {
    let mut command = std::process::Command::new("cp");
    Running::start(
        command
            .args(["--recursive", how])
            .arg(from.join("."))
            .arg(to),
        "",
    )
    .wait()
    .success();
}
