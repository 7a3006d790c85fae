//! `build/tools` on the routes that a machine with conda never takes.

use super::{Mixin, Response, Server, project_path};
use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256};

const PROGRAM: &str = "#!/bin/sh\necho '{\"gitVersion\": \"v1.30.10\"}'\n";

fn tools(mirror: &Server) -> Mixin {
    let sandbox = Mixin::offline()
        .program(project_path("build/tools"))
        .env("PATH", "/usr/bin:/bin");
    sandbox
        .env("TEST_CONDA", "none")
        .env("TEST_KUBERNETES_URL", mirror.url())
        .env("TEST_ETCD_URL", mirror.url())
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn kubernetes_mirror(checksum: String) -> Server {
    Server::http(move |request| {
        Response::ok(if request.path().ends_with(".sha256") {
            &checksum
        } else {
            PROGRAM
        })
    })
}

#[test]
fn runs_at_the_same_time_download_a_release_once() {
    let mirror = kubernetes_mirror(sha256(PROGRAM));
    let tools = tools(&mirror);
    for run in [(); 3].map(|()| tools.spawn(&["kubectl", "v1.30.10"], "")) {
        assert_eq!(
            std::fs::read_to_string(run.wait().success().stdout.trim()).unwrap(),
            PROGRAM
        );
    }
    assert_eq!(mirror.paths().len(), 2);
    assert!(mirror.paths()[1].starts_with("/release/v1.30.10/bin/linux/"));
}

#[test]
fn a_release_with_a_wrong_checksum_is_never_kept() {
    let mirror = kubernetes_mirror(sha256("something else"));
    let tools = tools(&mirror);
    for _ in 0..2 {
        tools
            .run(&["kubectl", "1.30.10"], "")
            .failure()
            .logs(&sha256(PROGRAM));
    }
}

#[test]
fn etcd_is_taken_out_of_its_archive() {
    let name = format!(
        "etcd-v3.6.5-linux-{}",
        if cfg!(target_arch = "aarch64") {
            "arm64"
        } else {
            "amd64"
        }
    );
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(PROGRAM.len() as u64);
    archive
        .append_data(&mut header, format!("{name}/etcd"), PROGRAM.as_bytes())
        .unwrap();
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let sums = format!(
        "{}  another.zip\n{}  {name}.tar.gz\n",
        sha256(""),
        sha256(&archive)
    );
    let mirror = Server::http(move |request| match request.path() {
        "/v3.6.5/SHA256SUMS" => Response::ok(sums.clone()),
        _ => Response::ok(archive.clone()),
    });
    let tools = tools(&mirror);
    assert_eq!(
        std::fs::read_to_string(tools.run(&["etcd"], "").success().stdout.trim()).unwrap(),
        PROGRAM
    );
}

#[test]
fn a_named_folder_gives_only_the_version_that_it_has() {
    let mirror = Server::http(|_| Response::not_found());
    let tools = tools(&mirror);
    let (kubectl, folder) = (tools.script("kubectl", PROGRAM), tools.folder("bin"));
    let tools = tools.env("TEST_TOOLS", folder);
    tools
        .run(&["kubectl", "1.30.10"], "")
        .success()
        .prints(kubectl.to_str().unwrap());
    tools
        .run(&["kubectl", "1.30.1"], "")
        .failure()
        .logs("cannot download")
        .logs("hint:");
}
