//! Releases on GitHub and GitLab.

use super::*;

fn tags(names: impl IntoIterator<Item = impl ToString>) -> Response {
    Response::json(
        &names
            .into_iter()
            .map(|name| json!({"tag_name": name.to_string()}))
            .collect::<Value>(),
    )
}

#[test]
async fn a_pinned_version_needs_no_quota_and_latest_says_when_it_resets() {
    let files = release_files(&["/o/r/releases/download/v1.0.0"]);
    let server = Server::http(move |request| match request.path() {
        path if path.starts_with("/api/") => Response::status(403)
            .header("x-ratelimit-remaining", "0")
            .header("x-ratelimit-reset", "1800000000"),
        path => serve(&files, path),
    });
    let catalog = catalog(&[("GITHUB_SERVER_URL", &server.url())]).await;
    let url = format!("{}/o/r/releases/latest/ipam-components.yaml", server.url());
    assert_eq!(
        chosen(&catalog, provider("ipam-a:v1.0.0", &url)).await,
        "v1.0.0"
    );
    assert_eq!(
        chosen(
            &catalog,
            provider("ipam-a", url.replace("latest", "download/v1.0.0"))
        )
        .await,
        "v1.0.0"
    );
    assert!(
        server
            .paths()
            .iter()
            .all(|path| path.contains("/download/v1.0.0/"))
    );
    let error = failure(choose(&catalog, provider("ipam-a", &url)).await);
    assert!(
        error.contains("2027-01-15T08:00:00Z") && error.contains("set `GITHUB_TOKEN`"),
        "{error}"
    );
}

#[test]
async fn latest_reads_every_page_once_and_passes_over_a_tag_with_no_files() {
    let files = release_files(&["/o/r/releases/download/v1.0.0"]);
    let server = Server::http(move |request| match request.path() {
        "/api/v3/repos/o/r/releases" if request.target.ends_with("&page=1") => {
            tags((0..100).map(|n| format!("n{n}")))
        }
        "/api/v3/repos/o/r/releases" => tags(["v1.0.0", "v1.0.1"]),
        path => serve(&files, path),
    });
    let catalog = catalog(&[("GITHUB_SERVER_URL", &server.url())]).await;
    let providers =
        ["ipam-a", "ipam-b"].map(|label| provider(label, format!("{}/o/r", server.url())));
    let releases = catalog.choose(&providers, None).await.unwrap();
    assert_eq!(
        releases.iter().map(Release::to_string).collect::<Vec<_>>(),
        ["ipam-a v1.0.0", "ipam-b v1.0.0"]
    );
    assert_eq!(
        server
            .paths()
            .iter()
            .filter(|path| path.starts_with("/api/"))
            .count(),
        2
    );
}

#[test]
async fn a_private_release_gets_the_token_and_no_other_host_does() {
    let files = release_files(&["/v1.0.0"]);
    let storage = Server::http(move |request| serve(&files, request.path()));
    let stored = format!("{}/v1.0.0", storage.url());
    let assets =
        json!([{"name": "metadata.yaml", "id": 1}, {"name": "ipam-components.yaml", "id": 2}]);
    let github = Server::http(move |request| {
        match request.path().strip_prefix("/api/v3/repos/o/r/releases/") {
            _ if request.header("authorization") != Some("Bearer secret") => Response::not_found(),
            Some("tags/v1.0.0") => Response::json(&json!({"tag_name": "v1.0.0", "assets": assets})),
            Some("assets/1") => Response::redirect(&format!("{stored}/metadata.yaml")),
            Some("assets/2") => Response::redirect(&format!("{stored}/ipam-components.yaml")),
            _ => Response::not_found(),
        }
    });
    let tokens = [
        ("GITHUB_TOKEN", "secret"),
        ("GITLAB_ACCESS_TOKEN", "secret"),
    ];
    let catalog = catalog(&[("GITHUB_SERVER_URL", &github.url()), tokens[0], tokens[1]]).await;
    assert_eq!(
        chosen(
            &catalog,
            provider("ipam-a:v1.0.0", format!("{}/o/r", github.url()))
        )
        .await,
        "v1.0.0"
    );
    assert_eq!(
        chosen(
            &catalog,
            provider("ipam-a", format!("{}/v1.0.0", storage.url()))
        )
        .await,
        "v1.0.0"
    );
    assert!(
        storage
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
}

#[test]
async fn github_trees_and_blobs_serve_releases() {
    let files = release_files(&["/o/r/raw/main/out/v1.1.0", "/o/r/raw/v1.0.0/out"]);
    let server = Server::http(move |request| match request.target.as_str() {
        "/api/v3/repos/o/r/contents/out?ref=main" => {
            Response::json(&json!([{"name": "v1.1.0"}, {"name": "README"}]))
        }
        path => serve(&files, path),
    });
    let catalog = catalog(&[("GITHUB_SERVER_URL", &server.url())]).await;
    let url = |path| format!("{}/o/r/{path}", server.url());
    assert_eq!(
        chosen(&catalog, provider("ipam-a", url("tree/main/out"))).await,
        "v1.1.0"
    );
    let blob = url("blob/v1.0.0/out/ipam-components.yaml");
    assert_eq!(chosen(&catalog, provider("ipam-a", &blob)).await, "v1.0.0");
    assert_eq!(
        catalog.fetch(&blob).await.unwrap().bytes,
        COMPONENTS.as_bytes()
    );
}

#[test]
async fn gitlab_packages_are_listed_and_read_with_the_token() {
    let files = release_files(&["/api/v4/projects/g%2Fp/packages/generic/a/v1.0.0"]);
    let listed =
        json!([{"name": "a", "version": "v1.0.0"}, {"name": "a-other", "version": "v1.1.0"}]);
    let server = Server::http(move |request| match request.path() {
        _ if request.header("authorization") != Some("Bearer secret") => Response::status(401),
        "/api/v4/projects/g%2Fp/packages" => Response::json(&listed),
        path => serve(&files, path),
    });
    let catalog = catalog(&[
        ("GITLAB_SERVER_URL", &server.url()),
        ("GITLAB_ACCESS_TOKEN", "secret"),
    ])
    .await;
    let url = format!(
        "{}/api/v4/projects/g%2Fp/packages/generic/a/latest/ipam-components.yaml",
        server.url()
    );
    assert_eq!(chosen(&catalog, provider("ipam-a", url)).await, "v1.0.0");
}

#[test]
async fn a_private_branch_may_have_slashes_in_its_name() {
    let files = release_files(&["/api/v3/repos/o/r/contents/out/v1.1.0"]);
    let server = Server::http(move |request| {
        let is_branch = ["?ref=release%2F1.x", "?ref=refs%2Fheads%2Fmain"]
            .iter()
            .any(|query| request.target.ends_with(query));
        match request.path() {
            _ if !is_branch => Response::not_found(),
            "/api/v3/repos/o/r/contents/out" => Response::json(&json!([{"name": "v1.1.0"}])),
            path => serve(&files, path),
        }
    });
    let catalog = catalog(&[("GITHUB_SERVER_URL", &server.url()), ("GITHUB_TOKEN", "a")]).await;
    for path in [
        "tree/release/1.x/out",
        "raw/refs/heads/main/out/v1.1.0/ipam-components.yaml",
    ] {
        let url = format!("{}/o/r/{path}", server.url());
        assert_eq!(chosen(&catalog, provider("ipam-a", url)).await, "v1.1.0");
    }
    // Once the branch has answered, no quota goes to guessing it again.
    let is_guess = |target: &str| target.contains("v1.1.0") && target.ends_with("?ref=release");
    assert!(!server.requests().iter().any(|it| is_guess(&it.target)));
}

#[test]
async fn a_secondary_rate_limit_is_waited_out_unless_it_is_long() {
    let files = release_files(&["/o/r/releases/download/v1.0.0"]);
    let is_limited = std::sync::atomic::AtomicBool::new(true);
    let limit = |seconds| {
        Response::status(403)
            .header("retry-after", seconds)
            .header("x-ratelimit-remaining", "4990")
    };
    let server = Server::http(move |request| match request.path() {
        "/api/v3/repos/o/long/releases" => limit("3600"),
        _ if is_limited.swap(false, std::sync::atomic::Ordering::SeqCst) => limit("1"),
        "/api/v3/repos/o/r/releases" => tags(["v1.0.0"]),
        path => serve(&files, path),
    });
    let catalog = catalog(&[("GITHUB_SERVER_URL", &server.url())]).await;
    let at = |project| provider("ipam-a", format!("{}/o/{project}", server.url()));
    assert_eq!(chosen(&catalog, at("r")).await, "v1.0.0");
    let error = failure(choose(&catalog, at("long")).await);
    assert!(error.contains("secondary rate limit"), "{error}");
}
