//! What a merge is given.

use serde_json::Value;

use crate::client::ApiResource;

#[derive(Clone, Copy)]
pub struct MergeInput<'a> {
    pub resource: &'a ApiResource,
    /// The manifest, with its namespace and without a last-applied annotation.
    pub desired: &'a Value,
    /// Absent for an object that is to be created.
    pub live: Option<&'a Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct MergeOptions {
    /// Whether unknown fields are refused.
    pub validate: bool,
    /// Whether a field that differs from its last-applied value may be changed.
    pub overwrite: bool,
}
