//! YAML and JSON to objects, variables and masking.

pub mod mask;
mod object;

pub use object::{Fields, FieldsMut, Object, ObjectId, Origin, group_of};
