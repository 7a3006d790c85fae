//! A Cluster that a move has taken away. Porter retries an install from its first step, which must not make a second
//! cluster beside the one that left.

use anyhow::{Result, bail};

use crate::capi::pivot::record::{self, MovedCluster};
use crate::client::ApiError;
use crate::error::Problem;
use crate::event;
use crate::object::ObjectId;
use crate::source::context::StepContext;

/// For an entry of `clusters`: an install skips a moved one, and other actions fail.
pub async fn is_skipped(step: StepContext<'_>, id: &ObjectId) -> Result<bool> {
    let Some(record) = find(step, id).await? else {
        return Ok(false);
    };
    if !step.action.is_install() && !step.action.is_dry_run() {
        bail!(Problem::new(news(id, &record)).hint(way_out(id, &record)));
    }
    event::note(format_args!(
        "{}, so it is not created here again",
        news(id, &record)
    ));
    Ok(true)
}

/// For a Cluster among manifests. It cannot be skipped, since nothing says which of the other objects are its own.
pub async fn refuse(step: StepContext<'_>, id: &ObjectId) -> Result<()> {
    let record = match find(step, id).await {
        // Manifests need no more rights than `kubectl apply` does.
        Err(error) if error.downcast_ref().is_some_and(ApiError::is_forbidden) => None,
        record => record?,
    };
    let Some(record) = record else { return Ok(()) };
    let mut problem = Problem::new(news(id, &record)).hint(way_out(id, &record));
    if step.action.is_install() {
        problem = problem.hint(
            "an install skips a moved cluster whose file is the `template` of an entry in \
             `clusters`",
        );
    }
    bail!(problem)
}

async fn find(step: StepContext<'_>, id: &ObjectId) -> Result<Option<MovedCluster>> {
    match step.view.client {
        // A planned move back would clear the record.
        Some(management) if !step.view.planned.creates(id) => {
            record::read(management, &id.namespace, &id.name).await
        }
        _ => Ok(None),
    }
}

fn news(id: &ObjectId, record: &MovedCluster) -> String {
    let state = if record.is_finished {
        "has moved"
    } else {
        "is being moved"
    };
    format!("{} {state} to {}", id.qualified(), record.target)
}

fn way_out(id: &ObjectId, record: &MovedCluster) -> String {
    if !record.is_finished {
        return "run the move again, which finishes it".into();
    }
    format!(
        "give this step the `kubeConfig` of that cluster, or move it back; if it no longer \
         exists, delete secret/{}",
        record::secret_name(&id.name)
    )
}
