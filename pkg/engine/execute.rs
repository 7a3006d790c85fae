//! Carries operations out.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::Value;

use super::apply::{attempt, generate};
use super::guard::Intent;
use super::interpreter::Interpreter;
use super::item::Item;
use super::operation::{Operation, Pruning, Store};
use super::options::Options;
use super::view::ClusterView;
use super::{apply, apply_set, delete, prune, wait};
use crate::client::{ApiError, Client, Write, Writer};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

/// Stops at the first operation that fails. `peer` is the target of a move.
pub async fn execute(
    operations: Vec<Operation<'_>>,
    view: ClusterView<'_>,
    writer: &Writer,
    peer: Option<&Writer>,
) -> Result<()> {
    let with = |options| Executor {
        view,
        writer,
        options,
    };
    let nested = |operations| Box::pin(execute(operations, view, writer, peer));
    for operation in operations {
        match operation {
            Operation::Apply(batch, Pruning::None, options) => {
                apply::apply(&with(options), &batch).await?
            }
            Operation::Apply(batch, Pruning::BySelector(search, unselected), options) => {
                prune::apply_and_prune(&with(options), batch, &search, &unselected).await?;
            }
            Operation::Apply(batch, Pruning::BySet(set, unselected), options) => {
                apply_set::apply(&with(options), &set, batch, &unselected).await?;
            }
            Operation::Prune(dropped, options) => {
                delete::delete(&with(options), dropped, Intent::Prune).await?
            }
            Operation::Delete(named, options) => {
                delete::delete(&with(options), named, Intent::Uninstall).await?
            }
            Operation::DeleteSet {
                named,
                set,
                selector,
                options,
            } => {
                apply_set::delete(&with(options), &set, named, selector).await?;
            }
            Operation::Wait(objects, timeout) => {
                wait::wait_ready(view, objects, timeout).await?;
            }
            Operation::InspectSet(_) => {}
            Operation::WaitUntil(condition) => condition.await?,
            Operation::Store(stores) => {
                try_join_all(stores.await?.into_iter().map(|one| store(writer, one))).await?;
            }
            Operation::Move(transfer) => transfer.execute(writer, peer).await?,
            Operation::Later(operations) => nested(operations.await?).await?,
            Operation::Try {
                operations,
                on_failure,
            } => {
                if let Err(error) = nested(operations).await {
                    if let Err(second) = nested(on_failure).await {
                        event::warn(Problem::of(&second).within("what went in is not recorded"));
                    }
                    return Err(error);
                }
            }
        }
    }
    Ok(())
}

async fn store(writer: &Writer, store: Store) -> Result<()> {
    for request in &store.requests {
        match writer.write(request).await {
            Err(error) if store.may_be_gone && error.is_not_found() => break,
            result => result.with_context(|| store.failure.clone())?,
        };
    }
    Ok(())
}

struct Executor<'a> {
    view: ClusterView<'a>,
    writer: &'a Writer,
    options: Options,
}

impl Interpreter for Executor<'_> {
    const APPLYING: &'static str = "applying";
    const NOT_APPLIED: &'static str = "could not be applied";

    fn view(&self) -> ClusterView<'_> {
        self.view
    }

    fn client(&self) -> &Client {
        self.writer
    }

    fn options(&self) -> Options {
        self.options
    }

    fn writer(&self) -> Option<&Writer> {
        Some(self.writer)
    }

    async fn send_once(&self, request: &Write) -> Result<Value, ApiError> {
        self.writer.write_once(request).await
    }

    async fn send_tried(&self, request: &Write, _: Value) -> Result<Value, ApiError> {
        self.send_once(request).await
    }

    async fn wait(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        work.await
    }

    fn can_try_without(&self, _: &Item) -> bool {
        false
    }

    async fn recreate(&self, item: &Item, live: &Value) -> Result<Value, ApiError> {
        let old = vec![(item.handle.clone(), live.uid().to_owned())];
        wait::wait_gone(self.writer, old, self.options.timeout)
            .await
            .map_err(attempt::refusal)?;
        let former = Some(live);
        let create = async || {
            let live = item.handle.read(self.writer).await?;
            let written = if generate::is_needed(item) {
                generate::write(self, item, live.as_ref(), former).await?
            } else {
                attempt::write(self, item, live.as_ref()).await?
            };
            Ok(written.or(live).unwrap_or_default())
        };
        let is_passing = |error: &ApiError| error.is_transient() || error.is_already_exists();
        self.writer
            .retry(create, is_passing)
            .await
            .map_err(|error| {
                ApiError::refusal(format!(
                    "it was deleted, but its replacement could not be created: {error}"
                ))
            })
    }
}
