//! Shows what operations would do. Every write is a dry run, since a preview holds nothing that could send another.

mod estimate;
mod offline;
mod previewer;

use anyhow::Result;

use super::guard::Intent;
use super::operation::{Operation, Pruning};
use super::view::ClusterView;
use super::{apply, apply_set, delete, prune};
use crate::client::Client;
use previewer::Previewer;

pub(super) use estimate::Estimator;

/// Records each change in the journal, and what later steps must know in `view.planned`.
pub async fn preview(operations: Vec<Operation<'_>>, view: ClusterView<'_>) -> Result<()> {
    let nested = |operations| Box::pin(preview(operations, view));
    for operation in operations {
        match (operation, view.client) {
            (Operation::Move(transfer), _) => transfer.preview().await?,
            (Operation::Later(operations), _) => nested(operations.await?).await?,
            (Operation::Try { operations, .. }, _) => nested(operations).await?,
            (operation, Some(client)) => dry_run(operation, view, client).await?,
            (operation, None) => offline::preview(&operation, view)?,
        }
    }
    Ok(())
}

async fn dry_run(operation: Operation<'_>, view: ClusterView<'_>, client: &Client) -> Result<()> {
    let with = |options| Previewer {
        view,
        client,
        options,
    };
    match operation {
        Operation::Apply(batch, Pruning::None, options) => {
            apply::apply(&with(options), &batch).await
        }
        Operation::Apply(batch, Pruning::BySelector(search, unselected), options) => {
            prune::apply_and_prune(&with(options), batch, &search, &unselected).await
        }
        Operation::Apply(batch, Pruning::BySet(set, unselected), options) => {
            apply_set::apply(&with(options), &set, batch, &unselected).await
        }
        Operation::Prune(dropped, options) => {
            delete::delete(&with(options), dropped, Intent::Prune).await
        }
        Operation::Delete(named, options) => {
            delete::delete(&with(options), named, Intent::Uninstall).await
        }
        Operation::DeleteSet {
            named,
            set,
            selector,
            options,
        } => apply_set::delete(&with(options), &set, named, selector).await,
        // A preview waits for nothing, and stores nothing.
        _ => Ok(()),
    }
}
