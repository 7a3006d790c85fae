//! The statuses of an action's steps, and their JSON.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::report::masked_warning;
use crate::error::Problem;
use crate::object::diff::Verbosity;
use crate::object::status::{Drift, Health, ObjectStatus};
use crate::object::{ObjectId, secrets};

#[derive(Default)]
pub struct Statuses {
    pub steps: Vec<StepStatus>,
}

pub struct StepStatus {
    pub description: Option<String>,
    pub objects: Vec<ObjectStatus>,
    pub(super) cluster: String,
    /// What the step would apply.
    pub(super) applied: Vec<ObjectId>,
}

impl Statuses {
    /// Of two steps that apply one object, the later says how it should be.
    pub(super) fn add(&mut self, later: StepStatus) {
        for earlier in &mut self.steps {
            if earlier.cluster == later.cluster {
                earlier
                    .objects
                    .retain(|status| status.is_wanting() || !later.applied.contains(&status.id));
            }
        }
        self.steps.push(later);
    }

    pub fn all(&self) -> impl Iterator<Item = &ObjectStatus> {
        self.steps.iter().flat_map(|step| &step.objects)
    }

    /// Whether everything is there, holds nothing up, and is as written.
    pub fn are_in_order(&self) -> bool {
        self.all()
            .all(|status| !status.is_wanting() && status.drift == Drift::None)
    }

    pub(super) fn check_has_any(&self) -> Result<()> {
        ensure!(
            self.all().next().is_some(),
            Problem::new("these steps name nothing to check")
                .hint("choose other steps with `--action`")
        );
        Ok(())
    }

    pub fn to_json(&self, warnings: &[Problem]) -> Result<String> {
        let report = StatusReport {
            healthy: !self.all().any(ObjectStatus::is_wanting),
            drifted: self.all().any(|status| status.drift != Drift::None),
            objects: self.all().map(entry).collect(),
            warnings: warnings.iter().map(masked_warning).collect(),
        };
        Ok(serde_json::to_string_pretty(&report)? + "\n")
    }
}

#[derive(Serialize)]
struct StatusReport<'a> {
    healthy: bool,
    drifted: bool,
    objects: Vec<StatusEntry<'a>>,
    warnings: Vec<Problem>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StatusEntry<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    health: Health,
    reason: Option<String>,
    summary: Option<String>,
    drift: Drift,
    verified: bool,
    diff: String,
    parts: Vec<Self>,
}

fn entry(status: &ObjectStatus) -> StatusEntry<'_> {
    StatusEntry {
        api_version: &status.api_version,
        kind: &status.id.kind,
        namespace: &status.id.namespace,
        name: &status.id.name,
        health: status.health,
        reason: status.reason.as_deref().map(secrets::mask),
        summary: status.summary.as_deref().map(secrets::mask),
        drift: status.drift,
        verified: status.verified,
        diff: status.diff.lines(Verbosity::Full).join("\n"),
        parts: status.parts.iter().map(entry).collect(),
    }
}
