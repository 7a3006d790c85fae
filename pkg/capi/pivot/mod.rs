//! `move`, `export` and `import`.
//!
//! [`survey`] reads the source into a [`graph`], from which [`move_set`] picks what travels. [`transfer`] is the order of
//! a move, [`recovery`] that of undoing or resuming one, and [`backup`] that of an export or import; the other modules
//! are the steps that they share.

mod backup;
mod bystanders;
mod copy;
mod files;
mod graph;
mod lock;
mod movable;
mod move_set;
mod operation;
mod pause;
mod plan;
mod quiet;
pub mod record;
mod recovery;
mod remove;
mod report;
mod settings;
mod stale_copies;
mod survey;
mod target;
mod transfer;
mod write;

pub use backup::{export, import, plan_export, plan_import};
pub use files::read as read_export;
pub use operation::{ExportOperation, ImportOperation, MoveOperation};
pub use plan::plan_move;
pub use settings::{Export, Import, Move};
pub use transfer::move_clusters;

use crate::capi::api::GROUP;
use crate::client::Client;
use crate::settings::Timeout;

const MANAGER: &str = "porter-move";

/// What a move or an export takes, and from where.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub source: &'a Client,
    pub namespace: &'a str,
    /// `None` is the whole namespace.
    pub clusters: Option<&'a [String]>,
    /// For each wait.
    pub timeout: Timeout,
}

/// One line each, and no more than a person would read.
fn listed(lines: &[String]) -> String {
    const MOST: usize = 20;
    let rest = (lines.len() > MOST).then(|| format!("and {} more", lines.len() - MOST));
    lines
        .iter()
        .take(MOST)
        .chain(&rest)
        .map(|line| format!("\n  {line}"))
        .collect()
}
