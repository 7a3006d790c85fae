//! One provider as the operator's objects: its release in a ConfigMap, its variables in a Secret, and the provider
//! object that names both. Any change gives one of them a new name, since only a new spec tells when it is applied.

use std::collections::HashMap;
use std::io::Write;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::operated::{self, DeclarationNote, NOTE, Operated};
use crate::capi::provider::document::sha256;
use crate::capi::provider::management::MANAGER;
use crate::capi::provider::management::member::Member;
use crate::capi::provider::{Catalog, Images, OPERATOR, PROVIDER_LABEL, ProviderType, Release};
use crate::engine::Batch;
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, ManagedFields, Object, Origin, PodSpec};

/// On the ConfigMap and the Secret, with the provider's label. They must lack clusterctl's labels, by which the
/// operator deletes during an upgrade.
pub const INPUT_LABEL: &str = "kubernetes.porter.sh/operator-input";
const DIGEST_LABEL: &str = "kubernetes.porter.sh/release-digest";
const DIGEST_LENGTH: usize = 10;
const CONFIG_MAP_LIMIT: usize = 1 << 20;

pub struct Declaration {
    pub inputs: [Object; 2],
    pub provider: Object,
}

impl Declaration {
    /// `outcome` is what the operator is to make of the release.
    pub fn new(
        member: &Member,
        release: &Release,
        outcome: &Batch,
        live: Option<&Operated>,
        catalog: &Catalog,
    ) -> Result<Self> {
        let instance = &member.instance;
        let (config_map, secret) = (config_map(member, release)?, secret(member, live));
        let resource = operated::resource(instance.label.kind());
        let mut provider = json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {
                "name": instance.label.name(),
                "namespace": instance.namespace,
                // Only with this label does a change to it have the operator look at an available Deployment.
                "labels": {PROVIDER_LABEL: instance.label.to_string()},
            },
            "spec": {
                "version": instance.version.to_string(),
                "configSecret": {"name": secret.name(), "namespace": instance.namespace},
                "fetchConfig": {"selector": {"matchLabels": config_map["metadata"]["labels"]}},
            },
        });
        let deployments =
            Vec::from_iter(outcome.objects().filter(|it| it.is("apps", "Deployment")));
        if let Some(watched) = &instance.watch_namespace {
            watch_only(provider.map_at(&["spec"]), watched, &deployments);
        }
        let patches = patches(member, outcome, catalog)?;
        if !patches.is_empty() {
            provider["spec"]["patches"] = patches.into();
        }
        let note = DeclarationNote {
            added: instance.is_added,
            lacks_deployment: deployments.is_empty(),
        };
        NOTE.write(&note, &mut provider)?;
        if let Some(live) = live {
            check_can_take_over(&live.object, &provider)?;
        }
        let origin = Origin::generated(&release.to_string());
        Ok(Self {
            inputs: [config_map, secret].map(|value| Object::new(value, origin.clone())),
            provider: Object::new(provider, origin),
        })
    }
}

/// The release as published, so that no variable's value is in it.
fn config_map(member: &Member, release: &Release) -> Result<Value> {
    let (label, version) = (&release.provider.label, release.version.to_string());
    let (components, metadata) = (&member.components.published, release.metadata.text()?);
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(components.as_bytes())?;
    let packed = encoder.finish()?;
    ensure!(
        packed.len() + metadata.len() <= CONFIG_MAP_LIMIT,
        Problem::new(format!(
            "{release} is too large for {OPERATOR}: compressed, it exceeds the \
             {CONFIG_MAP_LIMIT} bytes of a ConfigMap"
        ))
        .hint("install it in a step without `operator`")
    );
    let mut digest = sha256([&metadata, components.as_str()].concat().as_bytes());
    digest.truncate(DIGEST_LENGTH);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": format!("porter-{label}-{version}-{digest}"),
            "namespace": member.instance.namespace,
            "labels": {
                INPUT_LABEL: label.to_string(),
                DIGEST_LABEL: digest,
                "provider.cluster.x-k8s.io/name": label.name(),
                "provider.cluster.x-k8s.io/type": type_name(label.kind()),
                "provider.cluster.x-k8s.io/version": version,
            },
            "annotations": {"provider.cluster.x-k8s.io/compressed": "true"},
        },
        "data": {"metadata": metadata},
        "binaryData": {"components": BASE64_STANDARD.encode(packed)},
    }))
}

fn type_name(kind: ProviderType) -> &'static str {
    match kind {
        ProviderType::Core => "core",
        ProviderType::Bootstrap => "bootstrap",
        ProviderType::ControlPlane => "control-plane",
        ProviderType::Infrastructure => "infrastructure",
        ProviderType::Ipam => "ipam",
        ProviderType::RuntimeExtension => "runtimeextension",
        ProviderType::Addon => "addon",
    }
}

/// Its name ends in a count, since a checksum would let a password be guessed.
fn secret(member: &Member, live: Option<&Operated>) -> Value {
    let label = member.instance.label.to_string();
    let stem = format!("porter-variables-{label}-");
    let name = live.map_or("", |live| live.object.text("/spec/configSecret/name"));
    let count = match name.strip_prefix(&stem).map(str::parse::<u32>) {
        Some(Ok(count)) if member.variables == member.remembered => count,
        Some(Ok(count)) => count.wrapping_add(1),
        _ => 1,
    };
    let encode = |(name, value): (&String, _)| (name.clone(), BASE64_STANDARD.encode(value).into());
    let mut secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": format!("{stem}{count}"),
            "namespace": member.instance.namespace,
            "labels": {INPUT_LABEL: label},
        },
    });
    if !member.variables.is_empty() {
        secret["data"] = Map::from_iter(member.variables.iter().map(encode)).into();
    }
    secret
}

/// Among several Deployments, `manager` reaches only those named `ca*-controller-manager`.
fn watch_only(spec: &mut Map<String, Value>, namespace: &str, deployments: &[&Object]) {
    let manager = json!({"cacheNamespace": namespace});
    let mut others = Map::new();
    for deployment in deployments {
        let name = deployment.name();
        let is_reached = deployments.len() == 1
            || (name.starts_with("ca") && name.ends_with("-controller-manager"));
        let pod = PodSpec::of(deployment).into_iter();
        let mut containers = pod.flat_map(PodSpec::containers);
        if !is_reached && containers.any(|container| container["name"] == "manager") {
            others.insert(name.into(), json!({"manager": manager}));
        }
    }
    spec.insert("manager".into(), manager);
    if !others.is_empty() {
        spec.insert("additionalDeployments".into(), others.into());
    }
}

/// What the step changes in the release, such as its images, as JSON patches.
fn patches(member: &Member, outcome: &Batch, catalog: &Catalog) -> Result<Vec<Value>> {
    let variables = catalog.variables.falling_back_to(&member.variables);
    let plain = member.components.render(&variables, &Images::default())?;
    let plain: HashMap<_, _> = plain.objects.iter().map(|it| (it.id(), it)).collect();
    let mut patches = Vec::new();
    // A patch is no place for a Secret's values.
    for object in outcome.objects().filter(|object| !object.is_secret()) {
        let Some(plain) = plain.get(&object.id()) else {
            continue;
        };
        let patch = json_patch::diff(plain, object);
        if !patch.is_empty() {
            patches.push(json!({
                "target": {"kind": object.kind(), "name": object.name()},
                "patch": serde_json::to_string(&patch)?,
            }));
        }
    }
    Ok(patches)
}

/// Someone else's declaration keeps its other settings, but these exclude the step's or would be lost.
fn check_can_take_over(live: &Value, desired: &Value) -> Result<()> {
    let mut paths = vec![
        &["spec", "fetchConfig", "url"][..],
        &["spec", "fetchConfig", "oci"],
    ];
    if !desired["spec"]["patches"].is_null() {
        paths.extend([&["spec", "patches"][..], &["spec", "manifestPatches"]]);
    }
    for path in paths {
        let managers = ManagedFields::of(live).managers_of(path);
        ensure!(
            managers.is_empty() || managers.contains(&MANAGER),
            Problem::new(format!(
                "{} has `{}` from `{}`, which cannot stand beside what this step declares",
                live.id().qualified(),
                path.join("."),
                managers.join("`, `")
            ))
            .hint("remove that field, or leave the provider out of this step")
        );
    }
    Ok(())
}
