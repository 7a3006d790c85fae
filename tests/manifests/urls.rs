//! Manifests from URLs.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

#[test]
fn urls_are_fetched_at_once_and_kept_in_the_order_written() {
    let arrived = AtomicUsize::new(0);
    let server = Server::http(move |request| {
        arrived.fetch_add(1, Ordering::SeqCst);
        eventually("all three requests are under way", || {
            arrived.load(Ordering::SeqCst) >= 3
        });
        Response::ok(config_map(&request.path()[1..]))
    });
    let (mixin, url) = (Mixin::offline(), server.url());
    mixin.write("file.yaml", config_map("file"));
    let manifests = [
        format!("{url}/c?fields=x,y"),
        format!("{url}/b,file.yaml"),
        format!("{url}/a"),
    ];
    assert_eq!(
        names(&items(render(&mixin, json!({"manifests": manifests})))),
        ["c", "b", "file", "a"]
    );
    assert!(
        server
            .requests()
            .iter()
            .any(|request| request.target == "/c?fields=x,y")
    );
}

#[test]
fn no_failure_shows_the_credentials_or_query_of_a_url() {
    let server = Server::http(|request| match request.path() {
        "/broken" => Response::ok("a: b: hunter2"),
        "/page" => Response::ok("<!DOCTYPE html>\n<html>"),
        "/huge" => Response::ok("").header("Content-Length", "9000000000"),
        _ => Response::not_found(),
    });
    let address = server.address();
    let manifests = ["missing", "broken", "page", "huge"]
        .map(|path| format!("http://me:hunter2@{address}/{path}?a=b,hunter2"));
    render(&Mixin::offline(), json!({"manifests": manifests}))
        .failure()
        .logs(&format!("`http://{address}/missing`"))
        .logs(&format!("http://{address}/broken:1: invalid YAML"))
        .logs(&format!("`http://{address}/page` is a web page"))
        .logs(&format!("`http://{address}/huge`"))
        .never_says("hunter2");
}
