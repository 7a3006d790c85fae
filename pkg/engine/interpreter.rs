//! Where executing and previewing differ. Applying, pruning and deleting are written once, over this trait.

use anyhow::Result;
use serde_json::Value;

use super::item::Item;
use super::options::Options;
use super::view::ClusterView;
use crate::client::{ApiError, Client, Write, Writer};
use crate::event;
use crate::object::{Action, Change, Fields};

/// By default, every write is a dry run and nothing is awaited.
pub trait Interpreter {
    /// As in "applying 3 objects".
    const APPLYING: &str;
    /// As in "2 objects could not be applied".
    const NOT_APPLIED: &str;

    fn view(&self) -> ClusterView<'_>;

    fn client(&self) -> &Client;

    fn options(&self) -> Options;

    /// For the writes that have no dry run, and for checking on them.
    fn writer(&self) -> Option<&Writer> {
        None
    }

    async fn send_once(&self, request: &Write) -> Result<Value, ApiError> {
        self.client().dry_run_once(request).await
    }

    async fn send(&self, request: &Write) -> Result<Value, ApiError> {
        self.client()
            .retry(
                async || self.send_once(request).await,
                ApiError::is_transient,
            )
            .await
    }

    /// Sends a request whose dry run has just given `tried`.
    async fn send_tried(&self, _request: &Write, tried: Value) -> Result<Value, ApiError> {
        Ok(tried)
    }

    /// Runs work that waits for the effect of a write.
    async fn wait(&self, _work: impl Future<Output = Result<()>>) -> Result<()> {
        Ok(())
    }

    /// Whether an object is tried although `need` has failed.
    fn can_try_without(&self, need: &Item) -> bool;

    /// The change to an object that the server cannot be asked about.
    async fn foresee(
        &self,
        _item: &Item,
        _live: Option<&Value>,
    ) -> Result<Option<Change>, ApiError> {
        Ok(None)
    }

    /// The change to an object that the server refuses only because earlier changes have not really been made.
    fn excuse(&self, _item: &Item, _live: Option<&Value>, _error: &ApiError) -> Option<Change> {
        None
    }

    /// Whether a deletion is refused only because earlier ones have not really been made.
    async fn excuses_deletion(&self, _item: &Item, _error: &ApiError) -> bool {
        false
    }

    /// For an object that needs no write.
    async fn leave_unchanged(&self, _item: &Item, live: Value) -> Change {
        Change::new(Action::Unchanged, live)
    }

    /// Creates the replacement of `live`, whose deletion has been sent.
    async fn recreate(&self, item: &Item, live: &Value) -> Result<Value, ApiError>;

    /// Keeps what later operations must know of a change.
    fn note(&self, _item: &Item, _change: &Change) {}

    fn record(&self, item: &Item, change: Change) {
        if change.object.is_terminating() && change.action != Action::Delete {
            event::warn(format_args!(
                "{} is being deleted, and will be gone despite this apply",
                change.id.qualified()
            ));
        }
        self.note(item, &change);
        self.view().journal.record(change);
    }
}
