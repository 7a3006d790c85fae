//! Whether an object is ready, from the object alone.
//!
//! Kubernetes' own kinds have rules in code. A custom resource is judged by its rule in `kinds.yaml`, and else by
//! the general rules, which read any status with the help of a vocabulary.

mod conditions;
mod counts;
mod general;
mod judge;
pub mod pod;
mod ready_when;
#[cfg(test)]
mod tests;
mod verdict;
mod vocabulary;
mod workloads;

pub use conditions::{condition_verdict, has_stale_status};
pub use judge::{by_rule, has_no_status, verdict};
pub use ready_when::{ReadyRule, ReadyWhen};
pub use verdict::Readiness;
