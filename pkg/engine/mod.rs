//! Operations on objects, whatever their source, and their interpreters.
//!
//! A source reads through a [`ClusterView`] and yields [`Operation`]s. [`execute`], [`preview`], [`inspect`] and
//! [`render`] each take that list. Only the first is given a way to write.

mod apply;
mod apply_set;
mod batch;
mod delete;
mod execute;
mod failures;
mod guard;
mod inspect;
mod interpreter;
mod item;
mod journal;
mod kinds;
mod membership;
mod operation;
mod options;
mod order;
mod planned;
mod preview;
mod prune;
mod readiness;
mod render;
mod resolve;
mod restart;
mod rules;
mod used_claims;
mod view;
mod wait;

pub use apply::replace::replacement_obstacle;
pub use apply_set::{
    ApplySet, Installation, check_not_others, check_unnamed_members, find_set, respect_sets,
};
pub use batch::{Batch, Deletion, Found};
pub use execute::execute;
pub use inspect::{Inspected, inspect, status_of};
pub use journal::Journal;
pub use kinds::locate;
pub use operation::{Operation, Pending, Pruning, Store, Transfer};
pub use options::{Method, Options, READINESS_TIMEOUT};
pub use order::DEPENDS_ON;
pub use planned::Planned;
pub use preview::preview;
pub use prune::{Search, Unselected};
pub use readiness::{
    Readiness, ReadyRule, ReadyWhen, by_rule, condition_verdict, has_stale_status,
};
pub use render::render;
pub use resolve::{resolve, resolve_for_delete};
pub use rules::Rules;
pub use view::{ClusterView, Mode};
pub use wait::{one_line, readiness_of, wait_ready, wait_until};
