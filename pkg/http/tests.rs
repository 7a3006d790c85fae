use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use url::Url;

use super::{Failure, Request, printable};

/// A server that gives `answers` in turn, each as what follows `HTTP/1.1`, and reports the requests.
fn serve(answers: impl FnOnce(&Url) -> Vec<String>) -> (Url, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Url::parse(&format!("http://{}/", listener.local_addr().unwrap())).unwrap();
    let (answers, (report, requests)) = (answers(&url), channel());
    std::thread::spawn(move || {
        for (answer, stream) in answers.into_iter().zip(listener.incoming().flatten()) {
            let lines = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let _ = report.send(lines.collect::<Vec<_>>().join("\n"));
            let _ = write!(
                &stream,
                "HTTP/1.1 {}",
                answer.replacen("\r\n", "\r\nConnection: close\r\n", 1)
            );
        }
    });
    (url, requests)
}

fn redirect(to: &Url) -> String {
    format!("302 Found\r\nLocation: {to}next\r\n\r\n")
}

#[test]
async fn a_token_follows_redirects_within_its_origin_only() {
    let (storage, stored) =
        serve(|own| vec![redirect(own), "200 OK\r\nETag: 1\r\n\r\nbody".into()]);
    let (api, asked) = serve(|own| vec![redirect(own), redirect(&storage)]);
    let answer = Request::new(&api)
        .bearer(Some("secret"))
        .header("accept", "a/b")
        .get(4)
        .await
        .unwrap();
    assert_eq!(answer, b"body");
    let secrets = |requests: Receiver<String>| -> Vec<_> {
        requests
            .try_iter()
            .map(|head| (head.contains("Bearer secret"), head.contains("accept: a/b")))
            .collect()
    };
    assert_eq!(
        (secrets(asked), secrets(stored)),
        (vec![(true, true); 2], vec![(false, true); 2])
    );
}

#[test]
async fn a_refusal_keeps_its_headers_and_is_not_retried() {
    let (url, _) = serve(|_| vec!["403 Forbidden\r\nX-RateLimit-Remaining: 0\r\n\r\n".into()]);
    let error = Request::new(&url).get(1).await.err().unwrap();
    assert_eq!(
        (
            error.status().unwrap().as_u16(),
            error.header("x-ratelimit-remaining")
        ),
        (403, Some("0"))
    );
    assert!(!error.is_not_found() && !error.is_unreachable());
}

#[test]
async fn a_long_retry_after_is_not_waited_for() {
    let (url, _) = serve(|_| vec![format!("429 Busy\r\nRetry-After: {}\r\n\r\n", u64::MAX)]);
    assert_eq!(
        Request::new(&url)
            .get(1)
            .await
            .err()
            .unwrap()
            .status()
            .unwrap(),
        429
    );
}

#[test]
async fn the_limit_holds_for_an_answer_of_unknown_length() {
    let (url, _) = serve(|_| vec!["200 OK\r\n\r\n12345".into()]);
    assert!(matches!(
        Request::new(&url).get(4).await.err().unwrap().failure,
        Failure::TooLarge(4)
    ));
}

#[test]
async fn endless_redirects_end() {
    let (url, _) = serve(|own| vec![redirect(own); 11]);
    assert!(
        Request::new(&url)
            .get(1)
            .await
            .err()
            .unwrap()
            .to_string()
            .ends_with("more than 10 times")
    );
}

#[test]
async fn a_silent_server_is_unreachable_and_its_url_is_shown_without_secrets() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Url::parse(&format!(
        "http://me:secret@{}/a?secret",
        silent.local_addr().unwrap()
    ))
    .unwrap();
    let error = Request::new(&url)
        .retry_timeout(Duration::from_millis(50))
        .get(1)
        .await
        .err()
        .unwrap();
    assert!(
        error.is_unreachable() && !format!("{error} {error:?}").contains("secret"),
        "{error}"
    );
}

#[test]
fn printable_urls_keep_no_credentials_or_query() {
    for (url, expected) in [
        (
            "https://example.com/a@v1/b.yaml",
            "https://example.com/a@v1/b.yaml",
        ),
        (
            "https://me:secret@example.com:8443/a.yaml?token=secret#secret",
            "https://example.com:8443/a.yaml",
        ),
        ("https://secret@example.com/a", "https://example.com/a"),
        ("https://me:sec/ret@example.com/a", "https://example.com/a"),
        ("https://me:sec?ret@example.com/a", "https://..."),
        ("me:secret@example.com/a", "example.com/a"),
        (
            "https://exa mple.com/a?token=secret",
            "https://exa mple.com/a",
        ),
    ] {
        assert_eq!(printable(url), expected);
    }
}
