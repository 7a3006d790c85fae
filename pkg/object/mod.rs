//! Desired and live objects: their fields, owners, merges, diffs and masking. Nothing here does any I/O.

pub mod aliases;
pub mod alternatives;
pub mod builtin;
pub mod compare;
pub mod diff;
pub mod echo;
pub mod field_set;
mod fields;
mod go_json;
pub mod last_applied;
pub mod mask;
pub mod names;
pub mod owners;
pub mod placeholders;
mod selector;
pub mod three_way;

pub use compare::covers;
pub use fields::{Fields, FieldsMut, Object, ObjectId, Origin, group_of};
pub use go_json::{to_go_json, write_json, write_quoted};
pub use selector::Selector;

/// The field manager of `kubectl apply --server-side`.
pub const KUBECTL_MANAGER: &str = "kubectl";
