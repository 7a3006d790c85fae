//! Desired and live objects: their fields, owners, merges, diffs and masking. Nothing here does any I/O.

pub mod aliases;
pub mod alternatives;
pub mod annotations;
pub mod builtin;
mod change;
pub mod claim_names;
pub mod compare;
mod condition;
mod covers;
mod crd;
pub mod diff;
pub mod echo;
mod field_set;
mod fields;
pub mod generated;
mod go_json;
pub mod handover;
pub mod last_applied;
mod managed_fields;
pub mod mask;
pub mod names;
mod owner_reference;
pub mod owners;
pub mod placeholders;
mod pod_spec;
mod quantity;
pub mod references;
pub mod secret;
pub mod secrets;
mod selector;
pub mod server_side;
pub mod status;
pub mod three_way;

pub use change::{Action, Change, Kept};
pub use condition::Condition;
pub use covers::covers;
pub use crd::Crd;
pub use fields::{Fields, FieldsMut, Object, ObjectId, Origin, group_of};
pub use go_json::to_go_json;
pub use managed_fields::{
    CLIENT_SIDE_MANAGER, KUBECTL_MANAGER, ManagedFields, managed_fields_for_copy,
};
pub use owner_reference::OwnerReference;
pub use pod_spec::PodSpec;
pub use quantity::Quantity;
pub use selector::Selector;
