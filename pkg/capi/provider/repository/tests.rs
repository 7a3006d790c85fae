use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;
use crate::capi::provider::document::sha256;
use crate::capi::provider::metadata::METADATA_FILE;
use crate::capi::provider::testing::web::{Response, Server};
use crate::capi::provider::testing::{self, catalog_of, failure, values, write};
use crate::capi::provider::{
    Catalog, CatalogSettings, Contract, Provider, Release, Vendor, check_contracts,
};
use crate::manifest::archive::{self, Files};
use crate::testing::{jumble, samples};

const COMPONENTS: &str = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${NAME:=demo}\n";
/// Series 1.0 keeps the older contract, 1.1 the newer, and no other is listed.
const METADATA: &str = "apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
releaseSeries: [{major: 1, minor: 0, contract: v1beta1}, {major: 1, minor: 1, contract: v1beta2}]";

fn provider(entry: &str, url: impl ToString) -> Provider {
    Provider {
        url: Some(url.to_string()),
        ..Provider::parse(entry).unwrap()
    }
}

async fn catalog(environment: &[(&str, &str)]) -> Catalog {
    Catalog::open(&CatalogSettings::default(), &values(environment))
        .await
        .unwrap()
}

/// The release that is chosen, once its components have been read too.
async fn choose(catalog: &Catalog, provider: Provider) -> Result<Release> {
    let release = catalog.choose(&[provider], None).await?.remove(0);
    release.components().await?;
    Ok(release)
}

async fn chosen(catalog: &Catalog, provider: Provider) -> String {
    choose(catalog, provider).await.unwrap().version.to_string()
}

fn release_files(folders: &[&str]) -> Files {
    let files = [
        (METADATA_FILE, METADATA),
        ("ipam-components.yaml", COMPONENTS),
    ];
    folders
        .iter()
        .flat_map(|folder| files.map(|(name, text)| (format!("{folder}/{name}"), text.into())))
        .collect()
}

fn folder_with(folders: &[&str]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    release_files(folders)
        .iter()
        .for_each(|(path, bytes)| write(root.path().join(path), bytes));
    root
}

fn serve(files: &Files, path: &str) -> Response {
    files
        .get(path)
        .map_or_else(Response::not_found, |bytes| Response::ok(bytes.clone()))
}

fn tags(names: impl IntoIterator<Item = impl ToString>) -> Response {
    Response::json(
        &names
            .into_iter()
            .map(|name| json!({"tag_name": name.to_string()}))
            .collect::<Value>(),
    )
}

#[tokio::test]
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

#[tokio::test]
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

#[tokio::test]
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

#[tokio::test]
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

#[tokio::test]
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

#[tokio::test]
async fn a_web_server_needs_a_version_unless_it_lists_its_folders() {
    let mut files = release_files(&["/listed/1.1.0", "/plain/v1.0.0"]);
    files.insert(
        "/listed/".into(),
        r#"<a href="../">..</a><a href="1.1.0/">x</a><a href="/v9.0.0/">y</a>"#.into(),
    );
    let server = Server::http(move |request| serve(&files, request.path()));
    let url = |base| {
        format!(
            "http://me:secret@{}/{base}/latest/ipam-components.yaml?key=secret",
            server.address()
        )
    };
    let catalog = catalog(&[]).await;
    assert_eq!(
        chosen(&catalog, provider("ipam-a", url("listed"))).await,
        "v1.1.0"
    );
    assert_eq!(
        chosen(&catalog, provider("ipam-a:v1.0.0", url("plain"))).await,
        "v1.0.0"
    );
    let error = failure(choose(&catalog, provider("ipam-a", url("plain"))).await);
    assert!(
        error.contains("name one, as in `ipam-a:v1.2.3`") && !error.contains("secret"),
        "{error}"
    );
    assert!(
        server
            .requests()
            .iter()
            .all(|request| request.target.ends_with("?key=secret"))
    );
}

#[tokio::test]
async fn the_newest_that_fits_the_core_is_chosen_and_broken_releases_are_passed_over() {
    let root = folder_with(&[
        "cluster-api/v1.0.0",
        "ipam-a/v1.0.3",
        "ipam-a/v1.1.0",
        "ipam-a/v2.0.0-rc.0",
    ]);
    write(root.path().join("ipam-a/v1.1.1/metadata.yaml"), "[");
    let catalog = catalog_of(root.path()).await.unwrap();
    let [core, ipam] = ["cluster-api", "ipam-a"].map(|label| Provider::parse(label).unwrap());
    assert_eq!(
        catalog.choose(&[ipam.clone(), core], None).await.unwrap()[0].to_string(),
        "ipam-a v1.0.3"
    );
    let newest = catalog
        .choose(std::slice::from_ref(&ipam), Some(Contract::V1beta2))
        .await
        .unwrap();
    assert!(
        failure(check_contracts(Contract::V1beta1, &newest)).contains("ipam-a v1.1.0 (v1beta2)")
    );

    let releases = catalog.releases(&ipam).await.unwrap();
    let newer = Version::by_preference(["v1.1.1", "v2.0.0-rc.0"]);
    assert!(releases.newest(&newer, |_| true).await.unwrap().is_none());
    assert!(failure(releases.at(&newer[1]).await).contains("has no entry for 2.0"));
}

#[tokio::test]
async fn folders_and_archives_are_read_in_any_usual_layout() {
    let root = folder_with(&["ipam-a/v1.0.0", "ipam-a/v1.1.0", "flat"]);
    let packed = fs::File::create(root.path().join("a.tar.gz")).unwrap();
    archive::pack(&release_files(&["vendor/ipam-a/v1.0.7"]), 0o644, packed).unwrap();
    for (entry, path, expected) in [
        ("ipam-a", "", "v1.1.0"),
        ("ipam-a", "ipam-a", "v1.1.0"),
        ("ipam-a", "ipam-a/latest/ipam-components.yaml", "v1.1.0"),
        ("ipam-a", "ipam-a/v1.0.0/ipam-components.yaml", "v1.0.0"),
        ("ipam-a:v1.0.9", "flat", "v1.0.9"),
        ("ipam-a", "a.tar.gz", "v1.0.7"),
    ] {
        for scheme in ["", "file://"] {
            let url = format!("{scheme}{}/{path}", root.path().display());
            assert_eq!(
                chosen(&catalog(&[]).await, provider(entry, url)).await,
                expected,
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn a_kustomize_folder_is_built_before_its_variables_are_substituted() {
    let root = folder_with(&["config/default"]);
    let folder = root.path().join("config/default");
    fs::rename(folder.join(METADATA_FILE), root.path().join(METADATA_FILE)).unwrap();
    write(
        folder.join("kustomization.yaml"),
        "resources: [ipam-components.yaml]\ncommonAnnotations: {built: 'yes'}",
    );
    let release = choose(
        &catalog(&[]).await,
        provider("ipam-a:v1.1.99", folder.display()),
    )
    .await
    .unwrap();
    let rendered = release
        .components()
        .await
        .unwrap()
        .render(&Default::default(), &Default::default())
        .unwrap();
    assert_eq!(rendered.namespace, "demo");
    assert_eq!(
        rendered.objects[0]["metadata"]["annotations"]["built"],
        "yes"
    );

    write(
        folder.join("kustomization.yaml"),
        "secretGenerator: [{name: a, literals: [hunter2]}]",
    );
    let broken = async {
        choose(
            &catalog(&[]).await,
            provider("ipam-a:v1.1.99", folder.display()),
        )
        .await?
        .components()
        .await
        .map(drop)
    };
    let error = failure(broken.await);
    assert!(
        error.contains("invalid literal source") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn an_archive_may_neither_lead_outside_nor_exceed_the_limit() {
    let unpack = |name: &str, size| {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(size);
        header.set_cksum();
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        std::io::Write::write_all(&mut packed, header.as_bytes()).unwrap();
        failure(archive::unpack(&packed.finish().unwrap()[..]))
    };
    assert!(
        unpack("a/../../b", 0).contains("leads outside")
            && unpack("/b", 0).contains("leads outside")
    );
    assert!(unpack("a", 1 << 40).contains("256 MiB"));
}

#[tokio::test]
async fn a_wrong_sha256_shows_both_digests() {
    let (root, actual) = (folder_with(&["v1.0.0"]), sha256(COMPONENTS.as_bytes()));
    let with = |sum: &str| Provider {
        sha256: Some(sum.into()),
        ..provider("ipam-a", root.path().display())
    };
    assert_eq!(chosen(&catalog(&[]).await, with(&actual)).await, "v1.0.0");
    assert!(
        failure(choose(&catalog(&[]).await, with("00")).await)
            .contains(&format!("{actual}, but `sha256` says 00"))
    );
}

#[tokio::test]
async fn a_clusterctl_configuration_adds_providers_variables_images_and_overrides() {
    let root = folder_with(&["ipam-a/v1.0.0", "overrides/ipam-a/v1.1.0"]);
    write(
        root.path()
            .join("overrides/ipam-a/v1.0.0/ipam-components.yaml"),
        COMPONENTS.replace("demo", "overridden"),
    );
    write(root.path().join("certs/v1.2.3/cert-manager.yaml"), "");
    let config = root.path().join("clusterctl.yaml");
    let text = "\u{feff}providers: [{name: a, type: IPAMProvider, url: '${ROOT}/ipam-a/latest/ipam-components.yaml'}]\r
exp_flag: yes\r\nCOUNT: 3\r\nimages: {all: {repository: config, tag: v2}}\r
cert-manager: {url: '${ROOT}/certs/latest/cert-manager.yaml', version: v1.2.3, timeout: 1m30s}";
    write(&config, text);
    let images = serde_json::from_value(json!({"all": {"repository": "step"}})).unwrap();
    let settings = CatalogSettings {
        clusterctl_config: config.to_str().map(String::from),
        images,
        ..Default::default()
    };
    let catalog = Catalog::open(
        &settings,
        &values(&[("ROOT", root.path().to_str().unwrap())]),
    )
    .await
    .unwrap();
    let release = choose(&catalog, Provider::parse("ipam-a").unwrap())
        .await
        .unwrap();
    assert_eq!(release.to_string(), "ipam-a v1.0.0");
    assert_eq!(
        release
            .components()
            .await
            .unwrap()
            .namespace(&catalog.variables)
            .unwrap(),
        "overridden"
    );
    assert_eq!(
        ["EXP_FLAG", "COUNT"].map(|name| catalog.variables.get(name).unwrap()),
        ["yes", "3"]
    );
    assert_eq!(catalog.images.changed("ipam-a", "x/y:v1"), "step/y:v2");
    assert_eq!(
        catalog.cert_manager().await.unwrap().version.to_string(),
        "v1.2.3"
    );
    assert_eq!(catalog.cert_manager_timeout().unwrap().as_secs(), 90);
}

#[tokio::test]
async fn what_was_vendored_is_served_alone_and_verified() {
    let origin = Server::http(|_| Response::ok(COMPONENTS));
    let urls = [format!("{}/cni.yaml?key=secret", origin.url())];
    let demo = provider("infrastructure-demo", format!("{}/latest", origin.url()));
    let mut vendor = Vendor::default();
    vendor
        .add_provider(
            &testing::release_in(testing::testdata(), &demo).await,
            &Default::default(),
        )
        .await
        .unwrap();
    vendor
        .add_manifest(&urls[0], &catalog(&[]).await.fetch(&urls[0]).await.unwrap())
        .unwrap();
    assert_eq!(
        Vec::from_iter(vendor.images()),
        ["example.com/demo/manager:v1.0.0"]
    );

    let root = tempfile::tempdir().unwrap();
    let (folder, packed) = (root.path().join("out"), root.path().join("out.tar.gz"));
    [&folder, &packed, &packed]
        .iter()
        .for_each(|path| vendor.write(path).unwrap());
    let served = root.path().to_owned();
    let web = Server::http(move |it| {
        fs::read(served.join(&it.path()[1..])).map_or(Response::not_found(), Response::ok)
    });
    let remote = ["out", "out.tar.gz"].map(|name| PathBuf::from(format!("{}/{name}", web.url())));
    for repository in [&folder, &packed, &remote[0], &remote[1]] {
        let catalog = catalog_of(repository).await.unwrap();
        assert_eq!(chosen(&catalog, demo.clone()).await, "v1.0.0");
        assert_eq!(
            catalog.local_copies(&urls).await.unwrap()[&urls[0]],
            COMPONENTS.as_bytes()
        );
        assert!(failure(catalog.fetch(&origin.url()).await).contains("has no copy of"));
        assert!(failure(catalog.cert_manager().await).contains("has no `cert-manager.yaml`"));
    }
    assert_eq!(origin.requests().len(), 1);

    let (file, index) = (
        folder.join("infrastructure-demo/v1.0.0/metadata.yaml"),
        folder.join(index::INDEX_FILE),
    );
    let read = async || choose(&catalog_of(&folder).await?, demo.clone()).await;
    write(&file, METADATA);
    assert!(failure(read().await).contains("its SHA-256 is"));
    fs::remove_file(&file).unwrap();
    assert!(failure(read().await).contains("but missing"));
    vendor.write(&folder).unwrap();
    read().await.unwrap();
    assert!(!fs::read_to_string(&index).unwrap().contains("secret"));
    write(&index, r#"{"formatVersion": 2}"#);
    assert!(failure(read().await).contains("format version 2"));
}

#[test]
fn any_url_is_understood_or_refused_without_showing_its_secrets() {
    let hosts = Hosts::new(&Default::default()).unwrap();
    let starts = [
        "https://me:secret@github.com/o/r",
        "http://me:secret@host",
        "file://",
        "oci://me:secret@host",
    ];
    let pieces = [
        "/",
        "/releases",
        "/latest",
        "/download",
        "/tree",
        "/blob",
        "/v1.2.3",
        "/..",
        "/%2F",
        "/%ff",
        "/é",
        "/c.yaml",
        "/a.tar.gz",
        "/api/v4/projects/p/packages/generic/n",
        ":",
        " ",
    ];
    for (start, path) in samples((jumble(&starts, 1..=1), jumble(&pieces, 1..=5)), 3000) {
        let url = format!("{start}{path}?secret");
        match Address::parse(&url, &hosts) {
            Ok(address) => assert!(
                address
                    .version
                    .is_none_or(|it| url.contains(&it.to_string())),
                "{url}"
            ),
            Err(error) => assert!(!format!("{error:#}").contains("secret"), "{url}: {error:#}"),
        }
    }
}
