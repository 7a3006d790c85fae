mod forges;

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

#[test]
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

#[test]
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

#[test]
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

#[test]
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

#[test]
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

#[test]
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

#[test]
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
        Vec::from_iter(&vendor.images.found),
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

#[test]
async fn a_runtime_extensions_file_has_the_contracts_name_or_the_plural() {
    for name in ["runtime-extension", "runtime-extensions"] {
        let root = folder_with(&["v1.0.0"]);
        let release = root.path().join("v1.0.0");
        write(release.join(format!("{name}-components.yaml")), COMPONENTS);
        let extension = provider("runtime-extension-a", root.path().display());
        assert_eq!(chosen(&catalog(&[]).await, extension).await, "v1.0.0");
    }
}
