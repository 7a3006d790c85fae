//! The annotations by which a manifest says how its object is updated and kept.

mod check;
mod meaning;
#[cfg(test)]
mod tests;

pub use check::check;
pub use meaning::{HELM_POLICY, KEEP, PRUNABLE, UPDATE, UpdatePolicy, keys_to_generate, says};
