//! Which providers a step gives to the operator, and what it could not do with them.

use anyhow::{Result, bail, ensure};

use crate::capi::provider::management::implied::implied;
use crate::capi::provider::management::installed_objects::selector_of;
use crate::capi::provider::management::layout::Layout;
use crate::capi::provider::management::management_cluster::ManagementCluster;
use crate::capi::provider::management::member::Member;
use crate::capi::provider::{Contract, OPERATOR, PROVIDER_LABEL, Provider, Release};
use crate::client::ApiResource;
use crate::engine::{ClusterView, Mode};
use crate::error::Problem;
use crate::object::{Fields, names};

/// `named`, with those that came with them and that the operator has yet to take on: it installs nothing until the
/// core provider is its own.
pub fn entries(cluster: &ManagementCluster, mut named: Vec<Provider>) -> Result<Vec<Provider>> {
    for label in implied(&named) {
        let recorded = cluster.recorded.iter().any(|one| one.label == label);
        let pending = cluster.operated_as(&label).filter(|it| it.is_pending());
        if recorded || pending.is_some() {
            let installed = cluster.instances_of(&label).next();
            let version = installed.map(|one| one.version.clone());
            let version = version.or(pending.and_then(|it| it.version.clone()));
            named.push(Provider::new(label, version));
        }
    }
    for entry in &mut named {
        let Some(operated) = cluster.operated_as(&entry.label) else {
            continue;
        };
        let namespace = entry.namespace.get_or_insert(operated.namespace.clone());
        ensure!(
            *namespace == operated.namespace,
            second_instance(&entry.label, namespace, &operated.namespace)
        );
    }
    Ok(named)
}

pub async fn check(
    view: ClusterView<'_>,
    cluster: &ManagementCluster,
    layout: &Layout,
    members: &[Member],
    releases: &[Release],
) -> Result<()> {
    let core = releases.iter().find(|it| it.provider.label.is_core());
    let core = core.map(|it| it.contract).or(cluster.core_contract);
    for (member, release) in members.iter().zip(releases) {
        let instance = &member.instance;
        let mut all = layout.instances_of(&instance.label);
        if let Some(other) = all.find(|other| !other.is_same_instance(instance)) {
            bail!(second_instance(
                &instance.label,
                &instance.namespace,
                &other.namespace
            ));
        }
        ensure!(
            !instance.has_prefixed_roles,
            Problem::new(format!(
                "{instance} was installed as a further instance, whose roles {OPERATOR} cannot keep"
            ))
            .hint("uninstall it first, or leave out `operator`")
        );
        // The operator names a Secret after the version.
        ensure!(
            names::check_subdomain("version", &release.version.to_string()).is_ok(),
            Problem::new(format!(
                "{OPERATOR} cannot install {release}: the version has a `+` or a capital letter"
            ))
            .hint("choose another version, or leave out `operator`")
        );
        if view.mode != Mode::Inspect {
            check_upgrade(member, release, core)?;
        }
    }
    check_unrecorded(view, members).await
}

fn check_upgrade(member: &Member, release: &Release, core: Option<Contract>) -> Result<()> {
    let before = member.before.as_ref();
    let Some(before) = before.filter(|it| it.is_operated && it.version < release.version) else {
        return Ok(());
    };
    ensure!(
        release.contract_of(&before.version).is_some(),
        Problem::new(format!(
            "{OPERATOR} cannot upgrade {before}: the `metadata.yaml` of {} does not list its series",
            release.version
        ))
        .hint("add the series to its `releaseSeries`")
    );
    ensure!(
        core != Some(Contract::V1beta1),
        Problem::new(format!(
            "{OPERATOR} cannot upgrade {before} while the core provider keeps the contract v1beta1"
        ))
        .hint("also name `cluster-api` at v1.11 or later")
    );
    Ok(())
}

/// The operator does not look for a controller that was applied as plain manifests, and would start a second.
async fn check_unrecorded(view: ClusterView<'_>, members: &[Member]) -> Result<()> {
    let new = members.iter().filter(|member| member.before.is_none());
    let new = Vec::from_iter(new.map(|member| &member.instance));
    let client = match view.client {
        Some(client) if !new.is_empty() => client,
        _ => return Ok(()),
    };
    let selector = selector_of(&Vec::from_iter(new.iter().map(|one| &one.label)));
    for live in client
        .list(&ApiResource::deployments(), "", &selector)
        .await?
    {
        for one in &new {
            ensure!(
                live.label(PROVIDER_LABEL) != Some(&one.label.to_string())
                    || live.namespace() == one.namespace,
                second_instance(&one.label, &one.namespace, live.namespace())
            );
        }
    }
    Ok(())
}

fn second_instance(label: &impl std::fmt::Display, wanted: &str, taken: &str) -> Problem {
    Problem::new(format!(
        "`{label}` cannot go into `{wanted}` as well as `{taken}`: {OPERATOR} manages one \
         instance of a provider"
    ))
    .hint(format!(
        "keep to `namespace: {taken}`, or remove that instance first"
    ))
}
