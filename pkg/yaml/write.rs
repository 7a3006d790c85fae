//! Values to text.

use serde_json::Value;

use crate::object::to_go_json;

/// One document that kubectl reads back to the same value. Keys are sorted; it ends in a newline.
pub fn to_yaml(value: &Value) -> String {
    // By default it quotes what YAML 1.1 would misread, and folds long lines.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    // JSON is YAML too.
    serde_saphyr::to_string_with_options(value, options)
        .unwrap_or_else(|_| to_go_json(value) + "\n")
}
