//! Downloads work where kubectl's and curl's do. The TLS server here is OpenSSL's.

use crate::support::*;
use flate2::write::GzEncoder;
use std::io::Write as _;

const MANIFEST: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: fetched}}";
const NAMED: &str = "-subj /CN=a -addext subjectAltName=DNS:localhost";
const P256: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";
const P521: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-521";

fn render(mixin: &Mixin, url: &str) -> Outcome {
    let step = format!("{{manifests: ['{url}']}}");
    mixin.run(&["render"], payload("install", &[&step]))
}

fn openssl(mixin: &Mixin, arguments: &str) -> Running {
    let mut command = mixin.command(which::which("openssl").unwrap());
    Running::start(command.args(arguments.split_whitespace()), "")
}

/// Writes `NAME.crt` and `NAME.key`.
fn certify(mixin: &Mixin, name: &str, options: &str) {
    let request = format!("req -x509 -nodes -keyout {name}.key -out {name}.crt {options}");
    openssl(mixin, &request).wait().success();
}

fn trusting(name: &str) -> Mixin {
    Mixin::offline().env("SSL_CERT_FILE", format!("{name}.crt"))
}

/// Fetches a manifest from a server that shows `server.crt`.
fn fetch(mixin: &Mixin, server_options: &str) -> Outcome {
    let head = format!(
        "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n",
        MANIFEST.len()
    );
    mixin.write_bytes("answer", head + MANIFEST);
    let mut server = openssl(
        mixin,
        &format!(
            "s_server -accept 127.0.0.1:0 -HTTP -cert server.crt -key server.key {server_options}"
        ),
    );
    server.wait_until_it_says("ACCEPT 127.0.0.1:");
    let printed = server.printed();
    let port = printed.trim().rsplit(':').next().unwrap();
    render(mixin, &format!("https://localhost:{port}/answer"))
}

#[test]
fn a_self_signed_certificate_counts_once_it_is_trusted_and_only_for_its_name() {
    for (subject, is_its_name) in [
        (NAMED, true),
        ("-subj /O=a/CN=localhost", true),
        ("-subj /CN=localhost.example.test/O=localhost", false),
        (
            "-subj /CN=localhost -addext subjectAltName=DNS:a.example.test",
            false,
        ),
        (
            "-subj /CN=localhost -addext subjectAltName=IP:192.0.2.1",
            false,
        ),
    ] {
        let mixin = trusting("server");
        certify(&mixin, "server", &format!("{P256} {subject}"));
        if is_its_name {
            fetch(&mixin, "").success().prints("fetched");
        } else {
            fetch(&mixin, "").failure().logs("not valid for name");
        }
    }
    let mixin = trusting("other");
    for name in ["server", "other"] {
        certify(&mixin, name, &format!("{P256} {NAMED}"));
    }
    fetch(&mixin, "").failure().logs("SSL_CERT_FILE");
}

#[test]
fn a_trusted_certificate_still_expires() {
    let (mixin, key) = (trusting("server"), rcgen::KeyPair::generate().unwrap());
    let mut parameters = rcgen::CertificateParams::new(["localhost".into()]).unwrap();
    parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    parameters.not_after = rcgen::date_time_ymd(2001, 1, 1);
    mixin.write("server.crt", parameters.self_signed(&key).unwrap().pem());
    mixin.write("server.key", key.serialize_pem());
    fetch(&mixin, "").failure().logs("expired");
}

#[test]
fn p521_and_sha512_work_in_authorities_servers_and_key_exchanges() {
    for (authority, own, server_options) in [
        (P521, format!("{P521} -sha256"), "-tls1_3"),
        (P521, format!("{P521} -sha512"), "-tls1_2"),
        (P521, format!("{P256} -sha384"), "-groups P-521"),
        (
            P256,
            format!("{P256} -sha512"),
            "-tls1_2 -sigalgs ECDSA+SHA512",
        ),
    ] {
        let mixin = trusting("authority");
        certify(
            &mixin,
            "authority",
            &format!("{authority} -subj /CN=authority"),
        );
        let issued = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE";
        certify(&mixin, "server", &format!("{own} {NAMED} {issued}"));
        fetch(&mixin, server_options).success().prints("fetched");

        certify(
            &mixin,
            "authority",
            &format!("{authority} -subj /CN=authority"),
        );
        fetch(&mixin, server_options).failure().logs("BadSignature");
    }
}

/// Loopback addresses always bypass the proxy. `0.0.0.0` does not, and reaches the same server.
#[test]
fn no_proxy_takes_a_host_with_its_port() {
    let server = Server::http(|_| Response::ok(MANIFEST));
    let proxy = Server::http(|_| Response::status(403));
    let host = format!("0.0.0.0:{}", server.address().port());
    let with = |exceptions: &str| {
        let mixin = Mixin::offline().env("HTTP_PROXY", proxy.url());
        render(
            &mixin.env("NO_PROXY", exceptions),
            &format!("http://{host}/a"),
        )
    };
    with(&format!("*.example.test, {host}")).success();
    with("0.0.0.0:1").failure().logs("403");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_gzip_encoding_is_undone_within_the_size_limit() {
    let server = Server::http(|request| {
        let whole = gzip(MANIFEST.as_bytes());
        let body = match request.path() {
            "/endless" => gzip(&vec![b'\n'; 1 << 20]).repeat(2000),
            "/cut" => whole[..whole.len() - 4].to_vec(),
            _ => whole,
        };
        Response::ok(body).header("Content-Encoding", "gzip")
    });
    let get = |path| render(&Mixin::offline(), &format!("{}/{path}", server.url()));
    get("whole").success().prints("fetched");
    get("endless").failure().logs("larger than the limit");
    get("cut").failure().logs("gzip encoding is not valid");
}
