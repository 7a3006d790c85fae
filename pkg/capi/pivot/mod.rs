//! `move`, `export` and `import`.
//!
//! [`source`] reads the source into a [`graph`], from which [`choice`] picks the [`move_set`]. [`check`] finds out, without
//! a write, all that can be known of a move: [`plan`] reports that, and [`run`] carries it out through [`mover`] and,
//! after a failure, [`recovery`]. [`export`](mod@export) and [`import`](mod@import) each have a check, a plan and a run
//! too. The other modules are the steps that they share.

mod admission;
mod attempts;
mod bystanders;
mod check;
mod choice;
mod copy;
mod creation;
mod export;
mod files;
mod graph;
mod import;
mod lock;
mod marks;
mod movable;
mod move_set;
mod mover;
mod operation;
mod pause;
mod plan;
pub mod presence;
mod quiet;
pub mod record;
mod recovery;
mod remove;
mod report;
mod run;
mod settings;
mod source;
mod stale_copies;
mod target;
mod wording;
mod write;

pub use files::read as read_export;
pub use operation::{ExportOperation, ImportOperation, MoveOperation};
pub use settings::{Destination, Export, Import, Move};
pub use source::Scope;
