//! What needs no kubectl. `tests/manifests.rs` compares with the real one.

mod bounds;
mod documents;
mod encodings;
mod errors;
mod substitution;
mod writing;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::object::Object;
use crate::testing::{jumble, seeded};

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

fn refusal(text: &str) -> String {
    parse_objects(text, "f.yaml")
        .map(|objects| objects.len())
        .unwrap_err()
        .to_string()
}

fn variables(pairs: &[(&str, &str)]) -> GivenVariables {
    pairs
        .iter()
        .map(|(name, value)| (name.to_string(), json!(value).into()))
        .collect()
}

fn read_bytes(bytes: &[u8]) -> anyhow::Result<Vec<Object>> {
    Ok(parse_objects(&decode(bytes, "f.yaml")?, "f.yaml")?)
}

/// Of what YAML gives a meaning.
fn awkward_text() -> impl Strategy<Value = String> + Clone {
    let pieces = "a|é|😀| |\n|\n|\t|\r|:|#|-|---|...|'|\"|\\|<<|[|}|,|&|*|!|?|>|%|1|0x|.\
                  |e|_|y|null|\0|\u{85}|\u{2028}|\u{FEFF}|\u{7f}|${A}";
    jumble(&Vec::from_iter(pieces.split('|').chain(["|"])), 0..=5)
}
