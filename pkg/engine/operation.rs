//! What a step is to do. Operations are intentions, not requests: a prune lists when its turn comes, and retries
//! belong to the interpreter.

use anyhow::Result;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::apply_set::ApplySet;
use super::batch::{Batch, Deletion};
use super::options::Options;
use super::prune::{Search, Unselected};
use crate::client::{ObjectRef, Write, Writer};
use crate::settings::Timeout;

/// Reading that is left until its operation's turn, since it depends on what comes before. It is made by a source,
/// which has no way to write.
pub type Pending<'a, T> = LocalBoxFuture<'a, Result<T>>;

pub enum Operation<'a> {
    Apply(Batch, Pruning, Options),
    /// Deletes live objects that their source no longer has.
    Prune(Deletion, Options),
    /// Deletes what an uninstall names.
    Delete(Deletion, Options),
    /// Deletes the named objects, the set's other members, and last its record.
    DeleteSet {
        named: Deletion,
        set: ApplySet,
        selector: Option<&'a str>,
        options: Options,
    },
    /// Tells of a set's members, where the step has no manifests. No other interpreter acts on it.
    InspectSet(ApplySet),
    /// Until these objects are ready.
    Wait(Vec<ObjectRef>, Timeout),
    /// Until something else is so.
    WaitUntil(Pending<'a, ()>),
    /// Writes what the mixin keeps for itself. That is no change to report, so a preview passes over it.
    Store(Pending<'a, Vec<Store>>),
    Move(Box<dyn Transfer + 'a>),
    /// Operations that can be told only once the earlier ones are done.
    Later(Pending<'a, Vec<Operation<'a>>>),
    /// `on_failure` records how far `operations` came. The step fails all the same.
    Try {
        operations: Vec<Operation<'a>>,
        on_failure: Vec<Operation<'a>>,
    },
}

/// What goes once an apply has worked.
#[expect(clippy::large_enum_variant, reason = "a step has only a few")]
pub enum Pruning {
    None,
    BySelector(Search, Unselected),
    BySet(ApplySet, Unselected),
}

/// Writes to one object, in order.
pub struct Store {
    pub requests: Vec<Write>,
    /// Leads the error, as in "cannot write secret/prod".
    pub failure: String,
    /// Whether it is just as well if the object is gone.
    pub may_be_gone: bool,
}

/// A protocol of its own for taking objects out of a cluster, or into one.
pub trait Transfer {
    /// `peer` is the other cluster, where there is one.
    fn execute<'b>(self: Box<Self>, own: &'b Writer, peer: Option<&'b Writer>) -> Pending<'b, ()>
    where
        Self: 'b;

    fn preview<'b>(self: Box<Self>) -> Pending<'b, ()>
    where
        Self: 'b;
}

impl<'a> Operation<'a> {
    pub fn apply(batch: Batch, options: Options) -> Self {
        Self::Apply(batch, Pruning::None, options)
    }

    pub fn later(operations: impl Future<Output = Result<Vec<Self>>> + 'a) -> Self {
        Self::Later(operations.boxed_local())
    }

    pub fn store(stores: impl Future<Output = Result<Vec<Store>>> + 'a) -> Self {
        Self::Store(stores.boxed_local())
    }
}
