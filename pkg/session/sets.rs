//! Two steps with one ApplySet would each prune the other's objects.

use anyhow::{Result, bail};

use crate::client::Context;
use crate::error::Problem;
use crate::kubectl::Kubectl;
use crate::porter::{Script, Step};

/// Finds those that spell their cluster or namespace differently, before the first of them has pruned anything.
pub async fn check_each_has_one_step(script: &Script) -> Result<()> {
    let steps: Vec<(usize, &Step)> = script
        .ready_steps()
        .filter(|(_, step)| step.work.set().is_some())
        .collect();
    for (position, (index, step)) in steps.iter().enumerate() {
        for (earlier_index, earlier) in &steps[..position] {
            if earlier.work.set() == step.work.set()
                && earlier.is_dry_run == step.is_dry_run
                && let Some(place) = place_of(step).await
                && place_of(earlier).await == Some(place)
            {
                let message = format!(
                    "step {} has the same `applySet` as step {}, so each would remove the other's objects",
                    index + 1,
                    earlier_index + 1
                );
                bail!(Problem::new(message).hint("give each step its own set, or join them"));
            }
        }
    }
    Ok(())
}

/// The server and namespace. Absent where a kubeconfig is still to be written.
async fn place_of(step: &Step) -> Option<(url::Url, String)> {
    if step.local.is_some() || step.self_managed.is_some() {
        return None;
    }
    let context = Context::read(&Kubectl::on_path().ok()?, &step.target).await;
    Some((
        context.server?,
        step.namespace.clone().unwrap_or(context.namespace),
    ))
}
