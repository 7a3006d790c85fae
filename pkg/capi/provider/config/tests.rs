use super::*;
use crate::capi::provider::testing::{Clusterctl, failure, values};
use crate::testing::{jumble, samples};

const TAKEN: [&str; 12] = [
    "cert-manager: {externallyProvisioned: 'True'}",
    "Cert-Manager: {EXTERNALLYPROVISIONED: 1, url: null, other: [1]}",
    "cert-manager: {timeout: soon, version: ''}",
    "cert-manager: [{timeout: 1.5h}]",
    "images: {aws: {tag: v1}, all: {tag: 20260101}, cert-manager: null}",
    "images: []",
    "providers: {}",
    "providers: {Name: a.b, Type: IPAMProvider, URL: /a/v1.0.0/c.yaml, other: 1}",
    "providers: [{name: 1, type: IPAMProvider, url: '${UNSET}/a/v1.0.0/c.yaml'}]",
    "overridesFolder: 1\n2: a\nLIST: [1]",
    "# A comment\n---\nA: b\n---\n[",
    "",
];

const REFUSED: [(&str, &str); 6] = [
    ("providers: a", "`providers[0]` must be a map"),
    (
        "providers: [{name: a, url: b}]",
        "`providers[0]` has no `type`",
    ),
    (
        "providers: [{name: [a]}]",
        "`providers[0].name` must be text",
    ),
    (
        "providers: [{name: a, type: b, url: c}]",
        "`providers[0].type`",
    ),
    ("images: {all: mirror}", "`images.all` must be a map"),
    (
        "cert-manager: {externallyProvisioned: maybe}",
        "`cert-manager.externallyProvisioned`",
    ),
];

fn read(text: &str) -> Result<ClusterctlConfig> {
    let settings = yaml::parse_settings(first_document(text), "clusterctl.yaml")?;
    ClusterctlConfig::parse(settings, &Values::new())
}

#[test]
fn loose_spellings_mean_what_they_mean_to_clusterctl() {
    let taken = TAKEN.map(|text| read(text).unwrap());
    assert!(taken[0].cert_manager_is_external && taken[1].cert_manager_is_external);
    assert_eq!(taken[2].cert_manager_timeout, None);
    assert_eq!(taken[3].cert_manager_timeout.unwrap().as_secs(), 5400);
    assert_eq!(
        taken[4].images.changed("infrastructure-aws", "x/y:v0"),
        "x/y:20260101"
    );
    for (config, label) in [(&taken[7], "ipam-a.b"), (&taken[8], "ipam-1")] {
        assert_eq!(config.urls[&label.parse().unwrap()], "/a/v1.0.0/c.yaml");
    }
    assert_eq!(taken[10].variables, values(&[("A", "b")]));
}

#[test]
fn a_fault_is_named_by_its_field() {
    for (text, expected) in REFUSED {
        let error = failure(read(text));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn clusterctl_takes_the_same_files() {
    let Some(clusterctl) = Clusterctl::find() else {
        return;
    };
    for text in TAKEN {
        clusterctl.configure(text);
        let listed = clusterctl.run(&["config", "repositories"], &Values::new());
        assert!(listed.is_ok(), "{text}: {listed:?}");
    }
}

#[test]
fn no_error_names_a_type_of_rust() {
    let pieces = [
        "[", "]", "{", "}", "all: ", "tag: ", "name: ", "url: ", "1", "a", ", ",
    ];
    for value in samples(jumble(&pieces, 1..=6), 400) {
        for key in ["providers", "images", "cert-manager", "overridesFolder"] {
            if let Err(error) = read(&format!("{key}: {value}")) {
                let error = format!("{error:#}");
                assert!(!error.contains("invalid type"), "{key}: {value}: {error}");
            }
        }
    }
}

#[test]
fn a_tag_may_pin_a_digest_and_a_faulty_image_stops_only_its_provider() {
    let text =
        "images: {all: {tag: 'v1@sha256:12'}, infrastructure-aws: {repository: '${HOST}/x'}}";
    let images = read(text).unwrap().images;
    images.check_for("cluster-api").unwrap();
    assert_eq!(images.changed("cluster-api", "x/y:v0"), "x/y:v1@sha256:12");
    let error = failure(images.check_for("infrastructure-aws"));
    assert!(
        error.contains("`images.infrastructure-aws`: `repository`"),
        "{error}"
    );
}
