//! A document as either parser gives it.

use serde_json::Value;

#[derive(Default)]
pub(super) struct ParsedDocument {
    pub value: Value,
    pub line: usize,
    /// Where each of the top-level `items` starts.
    pub item_lines: Vec<usize>,
}
