//! Finds the changes that the server would refuse as immutable, before an upgrade writes anything.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::Value;

use super::{MANAGER, Role};
use crate::client::ObjectRef;
use crate::client::{Client, Write};
use crate::engine::{self, Batch, ClusterView, Options};
use crate::error::Problem;
use crate::event;
use crate::object::diff::Verbosity;
use crate::object::mask::Redactor;
use crate::object::{Change, Fields, Object, secret};
use crate::words::counted;

const ROTATE: &str = "give it a new name in the cluster's template, and in what refers to it; Cluster API then \
                      replaces the machines one by one";

pub async fn check(view: ClusterView<'_>, options: Options, batch: &Batch) -> Result<()> {
    let Some(management) = view.client else {
        return Ok(());
    };
    let checks = batch
        .objects()
        .zip(batch.handles())
        .map(|(object, handle)| refusal(view, options, management, object, handle));
    let problems = try_join_all(checks).await?.into_iter().flatten();
    let refusals: Vec<String> = problems
        .map(|problem| problem.to_string().replace('\n', "\n    "))
        .collect();
    ensure!(
        refusals.is_empty(),
        "{} cannot be changed in place, so nothing was changed:\n  {}",
        counted(refusals.len(), "object"),
        refusals.join("\n  ")
    );
    Ok(())
}

/// Any other refusal is left to the real apply, since the step's providers or manifests may yet remove its cause.
async fn refusal(
    view: ClusterView<'_>,
    options: Options,
    management: &Client,
    object: &Object,
    handle: ObjectRef,
) -> Result<Option<Problem>> {
    let Some(live) = handle.read(management).await? else {
        return Ok(None);
    };
    let mut desired = object.value.clone();
    secret::fold_string_data(&mut desired);
    let trial = Write::apply(&handle.resource, desired, MANAGER).forced(true);
    let (is_template, id) = (
        Role::of(object) == Some(Role::Template),
        handle.id.qualified(),
    );
    let error = match management.dry_run(&trial).await {
        Err(error) if error.is_immutable() || error.is_unmodifiable() => error,
        Ok(after)
            if object.kind().ends_with("MachineTemplate")
                && is_template
                && after["spec"] != live["spec"] =>
        {
            event::warn(
                Problem::new(format!(
                    "{id} changes in place, which existing machines do not follow"
                ))
                .hint(ROTATE),
            );
            return Ok(None);
        }
        _ => return Ok(None),
    };
    let hint = match view.rules.protection(&live) {
        // Replacing it under its old name would roll nothing out.
        _ if is_template => format!("keep its earlier values, or {ROTATE}"),
        Some(reason) => format!(
            "it is never replaced, since {reason}; keep its earlier values, or make a new cluster"
        ),
        None => match engine::replacement_obstacle(view, options, object, &live).await? {
            Some(hint) => hint,
            None => return Ok(None),
        },
    };
    let reason = Redactor::of([&live, &object.value]).redact(&error.to_string());
    let message = format!(
        "{}: {id}: {reason}{}",
        object.origin,
        difference(&live, object)
    );
    Ok(Some(Problem::new(message).hint(hint)))
}

/// Webhooks tend to say only that something differs.
fn difference(live: &Value, desired: &Value) -> String {
    let mut after = live.clone();
    if let Some((spec, wanted)) = after.get_mut("spec").zip(desired.get("spec")) {
        json_patch::merge(spec, wanted);
    }
    Change::between(Some(live), after)
        .diff
        .lines(Verbosity::Brief)
        .iter()
        .map(|line| format!("\n  {line}"))
        .collect()
}
