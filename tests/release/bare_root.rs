//! The executable that `build/release` made, in a root that has no C library and no trust store.

use std::fs;
use std::net::UdpSocket;
use std::path::PathBuf;

use rustls::pki_types::CertificateDer;

use super::VERSION;
use crate::support::{
    Mixin, Outcome, Response, Running, Server, authority_pem, in_private_network, payload,
    project_path, skipped,
};

fn released() -> Option<PathBuf> {
    let found = project_path(&format!("dist/{VERSION}/kubernetes-linux-amd64"))
        .canonicalize()
        .ok();
    if found.is_none() {
        skipped("`build/release` has not been run");
    }
    found
}

/// The sandbox's working folder is the root. It holds the executable, and what the test writes.
struct BareRoot {
    sandbox: Mixin,
    host: Server,
}

impl BareRoot {
    fn with(executable: PathBuf) -> Self {
        let sandbox = Mixin::offline();
        fs::copy(executable, sandbox.path("kubernetes")).unwrap();
        let host = Server::https(|_| {
            Response::ok("{apiVersion: v1, kind: ConfigMap, metadata: {name: fetched}}")
        });
        Self { sandbox, host }
    }

    fn trusting_the_host(self) -> Self {
        self.sandbox.write("ca.pem", authority_pem());
        Self {
            sandbox: self.sandbox.env("SSL_CERT_FILE", "/ca.pem"),
            ..self
        }
    }

    fn fetch_from(&self, name: &str) -> Outcome {
        let step = format!(
            "manifests: ['https://{name}:{}/app.yaml']",
            self.host.address().port()
        );
        let mut command = self.sandbox.command(which::which("unshare").unwrap());
        command.args(["--root", ".", "/kubernetes", "render"]);
        Running::start(&mut command, payload("install", &[&step])).wait()
    }
}

/// Answers every query for an IPv4 address with 127.0.0.1, and every other with no record.
fn serve_names(address: &str) {
    let socket = UdpSocket::bind((address, 53)).unwrap();
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            let mut answer = query[..length].to_vec();
            answer[2..4].copy_from_slice(&[0x81, 0x80]);
            if answer.ends_with(&[0, 1, 0, 1]) {
                answer[7] = 1;
                answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1]);
            }
            socket.send_to(&answer, client).unwrap();
        }
    });
}

#[test]
fn names_resolve_through_dns_and_the_hosts_file() {
    let Some(executable) = released() else { return };
    in_private_network(|| {
        let root = BareRoot::with(executable).trusting_the_host();
        root.sandbox
            .write("etc/resolv.conf", "nameserver 127.0.0.53\n");
        root.fetch_from("files.example.test").failure();

        root.sandbox
            .write("etc/hosts", "127.0.0.1 listed.example.test\n");
        root.fetch_from("listed.example.test")
            .success()
            .prints("name: fetched");

        serve_names("127.0.0.53");
        root.fetch_from("files.example.test")
            .success()
            .prints("name: fetched");
        // Fedora's, which names modules that a static executable cannot load.
        root.sandbox.write(
            "etc/nsswitch.conf",
            "hosts: files myhostname resolve [!UNAVAIL=return] dns\n",
        );
        root.fetch_from("files.example.test")
            .success()
            .prints("name: fetched");
    });
}

#[test]
fn an_unknown_authority_and_a_wrong_name_are_refused() {
    let Some(executable) = released() else { return };
    in_private_network(|| {
        let root = BareRoot::with(executable);
        root.sandbox
            .write("etc/hosts", "127.0.0.1 files.example.test other.test\n");
        root.fetch_from("files.example.test")
            .failure()
            .logs("UnknownIssuer");
        let root = root.trusting_the_host();
        root.fetch_from("other.test")
            .failure()
            .logs("not valid for name");
        assert_eq!(root.host.paths(), [] as [&str; 0]);
        root.fetch_from("files.example.test").success();
    });
}

#[test]
fn mozillas_roots_are_built_in() {
    let Some(executable) = released() else { return };
    let executable = fs::read(executable).unwrap();
    let is_built_in = |root: &CertificateDer| {
        let bytes: String = root.iter().map(|byte| format!(r"\x{byte:02x}")).collect();
        regex::bytes::Regex::new(&format!("(?-u){bytes}"))
            .unwrap()
            .is_match(&executable)
    };
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS;
    assert!(is_built_in(&roots[0]) && is_built_in(&roots[roots.len() - 1]));
}
