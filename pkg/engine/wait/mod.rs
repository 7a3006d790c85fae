//! Waiting for objects: until they are ready, gone, or whatever a caller judges.

mod events;
mod explain;
mod goals;
mod judge;
mod pods;
mod until;

pub use goals::{wait_gone, wait_ready};
pub use judge::readiness_of;
pub use pods::pods_of;
pub use until::{one_line, wait_until};
