//! The versions that a control plane goes through.

use anyhow::{Context, Result, bail, ensure};
use semver::Version;
use serde_json::Value;

use super::blueprint::{Blueprint, GroupRole};
use super::fields::Dotted;
use crate::error::Problem;

/// An upgrade of the control plane.
pub struct Upgrade {
    pub from: String,
    /// Ends with the topology's version.
    pub steps: Vec<String>,
    /// The extension that chooses the real steps. A plan may not ask it.
    pub decided_by: Option<String>,
}

fn parse(text: &str) -> Option<Version> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

pub fn of(plan: &Blueprint) -> Result<Option<Upgrade>> {
    let wanted = plan.cluster.text_at("spec.topology.version");
    let target = parse(wanted).with_context(|| {
        format!("`spec.topology.version` is `{wanted}`, which is not a version")
    })?;
    let listed: Vec<&str> = plan
        .class
        .list_at("spec.kubernetesVersions")
        .iter()
        .filter_map(Value::as_str)
        .collect();
    ensure!(
        listed.is_empty() || listed.contains(&wanted),
        "`{wanted}` is not among its class's `kubernetesVersions`"
    );

    let control_plane = plan
        .groups
        .iter()
        .find(|group| group.role == GroupRole::ControlPlane);
    let from = control_plane.map_or("", |group| group.current_version());
    let Some(start) = parse(from).filter(|start| *start != target) else {
        return Ok(None);
    };
    let extension = plan
        .class
        .at("spec.upgrade.external.generateUpgradePlanExtension")
        .as_str();
    let mut steps = Vec::new();
    for minor in (start.minor..target.minor).skip(1).take(100) {
        match listed
            .iter()
            .rfind(|version| parse(version).is_some_and(|version| version.minor == minor))
        {
            Some(version) => steps.push((*version).to_owned()),
            None if extension.is_some() => steps.push(format!("v{}.{minor}.0", target.major)),
            None => {
                let message =
                    format!("its control plane cannot go from {from} to {wanted} in one step");
                let hint = "upgrade one minor version at a time, or list the steps in the class's `kubernetesVersions`";
                bail!(Problem::new(message).hint(hint));
            }
        }
    }
    steps.push(wanted.to_owned());
    Ok(Some(Upgrade {
        from: from.into(),
        steps,
        decided_by: extension.map(str::to_owned),
    }))
}
