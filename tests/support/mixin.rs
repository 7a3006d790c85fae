//! The built mixin, run in a sandbox that knows only this test's servers.

use super::{
    ClosedPort, Cluster, Outcome, Response, Running, Server, authority_pem, dedent,
    kubeconfig_text, kubectl_path,
};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// A working folder and an environment of its own, kept from one run to the next as in a bundle.
pub struct Mixin {
    root: TempDir,
    program: PathBuf,
    environment: BTreeMap<String, OsString>,
    mirror: Server,
    _no_cluster: ClosedPort,
}

impl Mixin {
    /// The admin of `cluster`, with a kubectl that fits it and a mirror that has nothing.
    pub fn on(cluster: &Cluster) -> Self {
        Self::offline().kubeconfig(cluster.kubeconfig())
    }

    /// The same, with a kubeconfig whose server refuses connections.
    pub fn offline() -> Self {
        let root = TempDir::with_prefix("mixin").unwrap();
        let (mirror, no_cluster) = (
            Server::http(|_| Response::not_found()),
            ClosedPort::reserve(),
        );
        let mut environment =
            BTreeMap::from([("KUBERNETES_MIXIN_MIRROR".to_owned(), mirror.url().into())]);
        for (variable, folder) in [
            ("PWD", "work"),
            ("HOME", "home"),
            ("TMPDIR", "tmp"),
            ("PATH", "bin"),
            ("KUBERNETES_MIXIN_CACHE", "cache"),
            ("KUBERNETES_MIXIN_OUTPUTS", "outputs"),
        ] {
            fs::create_dir(root.path().join(folder)).unwrap();
            environment.insert(variable.to_owned(), root.path().join(folder).into());
        }
        let (kubeconfig, url) = (
            root.path().join("kubeconfig"),
            format!("https://{}", no_cluster.address()),
        );
        fs::write(
            &kubeconfig,
            kubeconfig_text(&url, &authority_pem(), "unused", ""),
        )
        .unwrap();
        let program = env!("CARGO_BIN_EXE_kubernetes").into();
        Self {
            root,
            program,
            environment,
            mirror,
            _no_cluster: no_cluster,
        }
        .kubeconfig(kubeconfig)
        .kubectl(&super::tools::server_version())
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment
            .insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.environment.remove(name);
        self
    }

    pub fn kubeconfig(self, path: impl AsRef<Path>) -> Self {
        self.env("KUBECONFIG", path.as_ref())
    }

    /// Puts the real kubectl of this version on `PATH`.
    pub fn kubectl(self, version: &str) -> Self {
        symlink(kubectl_path(version), self.vacate("kubectl")).unwrap();
        self
    }

    pub fn without_kubectl(self) -> Self {
        self.vacate("kubectl");
        self
    }

    /// Downloads from `server`, and trusts its certificate.
    pub fn mirror(self, server: &Server) -> Self {
        self.env("KUBERNETES_MIXIN_MIRROR", server.url())
            .env("SSL_CERT_FILE", server.ca_file())
    }

    /// The mixin's configuration, as the JSON that `build` carries to run time.
    pub fn config(self, json: &str) -> Self {
        self.env("KUBERNETES_MIXIN_CONFIG", json)
    }

    /// Runs another program, such as a peer, in place of the mixin.
    pub fn program(self, program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            ..self
        }
    }

    /// The paths asked of the mirror that has nothing.
    pub fn mirror_requests(&self) -> Vec<String> {
        self.mirror.paths()
    }

    /// A path in the working folder.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder("work").join(relative)
    }

    /// The sandbox's `work`, `home`, `tmp`, `bin`, `cache` or `outputs`.
    pub fn folder(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Writes `text`, through `dedent`, into the working folder.
    pub fn write(&self, file: &str, text: impl AsRef<str>) -> PathBuf {
        self.write_bytes(file, dedent(text.as_ref()))
    }

    pub fn write_bytes(&self, file: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Puts a shell script on `PATH`. The script itself can use the system's programs.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.vacate(name);
        fs::write(
            &path,
            format!("#!/bin/sh\nPATH=$PATH:/usr/bin:/bin\n{}\n", dedent(body)),
        )
        .unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Frees a name on `PATH`: writing through the link to kubectl would ruin the real one.
    fn vacate(&self, name: &str) -> PathBuf {
        let path = self.folder("bin").join(name);
        let _ = fs::remove_file(&path);
        path
    }

    /// Runs one step as Porter would. `step` is the YAML under `kubernetes:`; a custom `action` goes to `invoke`.
    #[track_caller]
    pub fn step(&self, action: &str, step: impl AsRef<str>) -> Outcome {
        self.spawn_step(action, step).wait()
    }

    pub fn spawn_step(&self, action: &str, step: impl AsRef<str>) -> Running {
        let arguments: &[&str] = match action {
            "install" | "upgrade" | "uninstall" => &[action],
            _ => &["invoke", "--action", action],
        };
        self.spawn(arguments, payload(action, &[step.as_ref()]))
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
        self.spawn(arguments, stdin).wait()
    }

    pub fn spawn(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Running {
        Running::start(self.command(&self.program).args(arguments), stdin)
    }

    /// Runs with a pseudo-terminal as all three streams. All that it shows is in `stdout`.
    pub fn spawn_on_terminal(&self, arguments: &str) -> Running {
        let line = format!("exec '{}' {arguments}", self.program.display());
        let mut script = self.command(which::which("script").unwrap());
        script.env("TERM", "xterm").env("SHELL", "/bin/sh");
        Running::start(script.args(["-qec", &line, "/dev/null"]), "")
    }

    /// Any program, set up to run in this sandbox.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.environment)
            .current_dir(self.folder("work"));
        command
    }

    /// An output that a step must have written.
    #[track_caller]
    pub fn output(&self, name: &str) -> String {
        String::from_utf8(
            self.try_output(name)
                .unwrap_or_else(|| panic!("no step wrote the output `{name}`")),
        )
        .unwrap()
    }

    pub fn try_output(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.folder("outputs").join(name)).ok()
    }

    /// The ids and command lines of the live processes that were started in this sandbox.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let describe = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            fs::read_link(entry.path().join("cwd"))
                .ok()
                .filter(|folder| folder.starts_with(&self.root))?;
            Some((
                id,
                fs::read_to_string(entry.path().join("cmdline"))
                    .ok()?
                    .replace('\0', " "),
            ))
        };
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(describe)
            .collect()
    }
}

/// What Porter sends for these steps of an action.
pub fn payload(action: &str, steps: &[&str]) -> String {
    let mut payload = format!("{action}:\n");
    for step in steps {
        payload += "- kubernetes:\n";
        payload.extend(dedent(step).lines().map(|line| format!("    {line}\n")));
    }
    payload
}
