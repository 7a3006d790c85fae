//! What a stand-in for dl.k8s.io serves.

use std::collections::BTreeMap;

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256, Sha512};

use crate::support::{Request, Response, SERVER_VERSION, Server, kubectl_path};

pub const OS: &str = if cfg!(target_os = "macos") {
    "darwin"
} else {
    "linux"
};
pub const ARCH: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

pub fn binary_path(version: &str) -> String {
    format!("/release/{version}/bin/{OS}/{ARCH}/kubectl")
}

pub fn archive_path(version: &str) -> String {
    format!("/{version}/kubernetes-client-{OS}-{ARCH}.tar.gz")
}

pub fn real_kubectl(version: &str) -> Vec<u8> {
    std::fs::read(kubectl_path(version)).unwrap()
}

/// A small script that claims to be `version`, and leaves all else to a real kubectl.
pub fn kubectl_claiming(version: &str) -> Vec<u8> {
    let report = format!(r#"{{"clientVersion": {{"gitVersion": "{version}"}}}}"#);
    let real = kubectl_path(SERVER_VERSION);
    format!(
        "#!/bin/sh\n[ \"$1\" = version ] && echo '{report}' && exit\nexec '{}' \"$@\"\n",
        real.display()
    )
    .into()
}

/// A client archive with one file.
pub fn archive(name: &str, content: &[u8]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(content.len() as u64);
    header.set_mode(0o755);
    archive
        .append_data(
            &mut header,
            format!("kubernetes/client/bin/{name}"),
            content,
        )
        .unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[derive(Default)]
pub struct Releases(BTreeMap<String, Vec<u8>>);

impl Releases {
    /// Bare binaries that claim these versions.
    pub fn of(versions: &[&str]) -> Self {
        versions.iter().fold(Self::default(), |all, name| {
            all.with_sha256(&binary_path(name), kubectl_claiming(name))
        })
    }

    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.0.insert(path.to_owned(), content.into());
        self
    }

    pub fn with_sha256(self, path: &str, content: Vec<u8>) -> Self {
        self.file(
            &format!("{path}.sha256"),
            hex::encode(Sha256::digest(&content)),
        )
        .file(path, content)
    }

    /// The checksum is in the form that `sha512sum` prints.
    pub fn with_sha512(self, path: &str, content: Vec<u8>) -> Self {
        let line = format!("{}  file\n", hex::encode(Sha512::digest(&content)));
        self.file(&format!("{path}.sha512"), line)
            .file(path, content)
    }

    /// Makes a marker such as `stable-1.34` name a version.
    pub fn announcing(self, marker: &str, version: &str) -> Self {
        self.file(&format!("/release/{marker}.txt"), format!("{version}\n"))
    }

    /// Finds files under any prefix, as a mirror in a folder or a proxy would.
    pub fn answer(&self, request: &Request) -> Response {
        match self
            .0
            .iter()
            .find(|(path, _)| request.path().ends_with(*path))
        {
            Some((_, content)) => Response::ok(content.clone()),
            None => Response::not_found().body("<Error><Code>NoSuchKey</Code></Error>"),
        }
    }

    pub fn serve(self) -> Server {
        Server::http(move |request| self.answer(request))
    }
}

/// How often a bare binary was asked for.
pub fn downloads(mirror: &Server) -> usize {
    mirror
        .paths()
        .iter()
        .filter(|path| path.ends_with("/kubectl"))
        .count()
}
