//! Mirrors that are slow, broken, private or behind a proxy.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::releases::{Releases, downloads};
use super::*;
use crate::support::{ClosedPort, Response};

/// A mirror whose answers for the binary go through `spoil`, which also gets the number of earlier attempts.
pub fn flaky(spoil: impl Fn(usize, Response) -> Response + Send + Sync + 'static) -> Server {
    let (releases, attempts) = (Releases::of(&[SERVER]), AtomicUsize::new(0));
    Server::http(move |request| match request.path().ends_with("/kubectl") {
        true => spoil(
            attempts.fetch_add(1, Ordering::SeqCst),
            releases.answer(request),
        ),
        false => releases.answer(request),
    })
}

fn secure() -> Server {
    let releases = Releases::of(&[SERVER]);
    Server::https(move |request| releases.answer(request))
}

#[test]
fn faults_that_pass_are_retried() {
    let mirror = flaky(|attempt, whole| match attempt {
        0 => Response::status(503),
        1 => whole.truncated(40),
        2 => Response::hang_up(),
        3 => Response::status(429).header("Retry-After", "1"),
        _ => whole,
    });
    install(&outdated(&mirror).config(EXACT))
        .success()
        .logs(DOWNLOADED);
    assert_eq!(downloads(&mirror), 5);
}

#[test]
fn a_download_that_always_breaks_off_is_given_up() {
    let mirror = flaky(|_, whole| whole.truncated(40));
    let mixin = outdated(&mirror).config(EXACT);
    install(&mixin).failure().logs("the answer broke off");
    assert!(
        files(&mixin.folder("cache"))
            .iter()
            .all(|file| !file.ends_with("kubectl"))
    );
}

#[test]
fn a_stalled_download_shows_progress_and_is_started_again() {
    let mirror = flaky(|attempt, whole| {
        if attempt == 0 {
            whole.stall_after(40)
        } else {
            whole
        }
    });
    install(&outdated(&mirror).config(EXACT))
        .success()
        .logs("kubectl: 0 of 1 MB")
        .logs(DOWNLOADED);
}

#[test]
fn a_mirror_that_never_answers_is_waited_for_once_a_bundle_run() {
    let mirror = Server::http(|_| Response::stall());
    let mixin = outdated(&mirror).env("CNAB_REVISION", "1");
    install(&mixin)
        .success()
        .logs("no answer within 10s")
        .logs(FELL_BACK);
    install(&mixin)
        .success()
        .logs("did not answer an earlier step")
        .logs(FELL_BACK);
    assert_eq!(mirror.paths().len(), 1);

    install(&mixin.env("CNAB_REVISION", "2"))
        .success()
        .logs("no answer within 10s");
    assert_eq!(mirror.paths().len(), 2);
}

#[test]
fn outside_a_bundle_a_dead_mirror_is_remembered_for_a_short_time() {
    let (dead, live) = (ClosedPort::reserve(), Releases::of(&[SERVER]).serve());
    let mixin = outdated(&live).env(
        "KUBERNETES_MIXIN_MIRROR",
        format!("http://{}", dead.address()),
    );
    install(&mixin).success().logs("refused");
    install(&mixin)
        .success()
        .logs("did not answer an earlier step");
    for file in files(&mixin.folder("cache")) {
        let earlier = std::time::SystemTime::now() - std::time::Duration::from_secs(120);
        fs::File::open(file).unwrap().set_modified(earlier).unwrap();
    }
    install(&mixin).success().logs("refused");
    install(&mixin.mirror(&live)).success().logs(DOWNLOADED);
}

#[test]
fn a_mirrors_credentials_go_to_it_alone_and_are_never_shown() {
    let storage = Releases::of(&[SERVER]).serve();
    let storage_url = storage.url();
    let mirror = Server::http(move |request| {
        // `me:hunter2@`, in base64.
        match request.header("Authorization") == Some("Basic bWU6aHVudGVyMkA=")
            && request.query("key").is_some()
        {
            true => Response::redirect(&format!(
                "{storage_url}{}?signature=hunter2",
                request.path()
            )),
            false => Response::status(401),
        }
    });
    let signed_in = |user: &str| {
        let url = format!("http://{user}:hunter2%40@{}/?key=hunter2", mirror.address());
        outdated(&mirror)
            .env("KUBERNETES_MIXIN_MIRROR", url)
            .env("PORTER_DEBUG", "true")
    };
    install(&signed_in("me"))
        .success()
        .logs(DOWNLOADED)
        .never_says("hunter2");
    assert!(
        storage
            .requests()
            .iter()
            .all(|request| request.header("Authorization").is_none())
    );
    install(&signed_in("you"))
        .success()
        .logs("HTTP 401")
        .never_says("hunter2");
}

#[test]
fn a_private_ca_is_trusted_only_when_the_trust_store_has_it() {
    let mirror = secure();
    install(&outdated(&mirror)).success().logs(DOWNLOADED);
    let mixin = outdated(&mirror).config(EXACT).without_env("SSL_CERT_FILE");
    install(&mixin)
        .failure()
        .logs("invalid peer certificate")
        .logs("SSL_CERT_FILE");
}

#[test]
fn downloads_work_with_no_trust_store() {
    let mirror = Releases::of(&[SERVER]).serve();
    let mixin = outdated(&mirror)
        .env("SSL_CERT_FILE", "absent.pem")
        .env("SSL_CERT_DIR", "absent");
    install(&mixin).success().logs(DOWNLOADED);
}

#[test]
fn a_redirect_from_https_to_http_is_refused() {
    let plain = Releases::of(&[SERVER]).serve();
    let plain_url = plain.url();
    let mirror =
        Server::https(move |request| Response::redirect(&format!("{plain_url}{}", request.path())));
    install(&outdated(&mirror).config(EXACT))
        .failure()
        .logs("redirects from HTTPS");
    assert_eq!(plain.paths(), [""; 0]);
}

#[test]
fn https_is_tunnelled_through_its_proxy() {
    let mirror = secure();
    let address = mirror.address();
    let proxy = Server::http(move |_| Response::tunnel(address));
    // The test authority's certificates cover this reserved name, which only the proxy resolves.
    let mixin = outdated(&mirror).env("KUBERNETES_MIXIN_MIRROR", "https://mirror.example.test");
    install(&mixin.env("HTTPS_PROXY", proxy.url()))
        .success()
        .logs(DOWNLOADED);
    assert!(
        proxy
            .paths()
            .iter()
            .all(|target| target == "mirror.example.test:443")
    );
}

/// Loopback addresses bypass the proxy, so the mirror gets a name under `localhost`, which is loopback too.
#[test]
fn proxy_variables_are_honoured_and_empty_means_unset() {
    let releases = Releases::of(&[SERVER]);
    let (mirror, proxy) = (
        Releases::default().serve(),
        Server::http(move |request| releases.answer(request)),
    );
    let named = format!("http://mirror.localhost:{}", mirror.address().port());
    let behind = |proxy: &str| {
        outdated(&mirror)
            .env("KUBERNETES_MIXIN_MIRROR", &named)
            .env("HTTP_PROXY", "")
            .env("http_proxy", proxy)
    };
    install(&behind(&format!("me:hunter2@{}", proxy.address())))
        .success()
        .logs(DOWNLOADED);
    assert!(
        proxy
            .requests()
            .iter()
            .all(|request| request.header("Proxy-Authorization").is_some())
    );
    assert_eq!(mirror.paths(), [""; 0]);

    let asked = proxy.paths();
    install(&behind(&proxy.url()).env("NO_PROXY", ".localhost"))
        .success()
        .logs(FELL_BACK);
    install(&behind(&proxy.url()).mirror(&mirror))
        .success()
        .logs("HTTP 404");
    install(&behind("http://me:hunter2@["))
        .success()
        .logs("`http_proxy` is not the URL")
        .never_says("hunter2");
    assert_eq!(proxy.paths(), asked);
}
