//! The OpenAPI part of a schema: types, bounds, patterns, formats and list types.

use std::collections::HashSet;
use std::net::IpAddr;

use base64::Engine;
use jsonschema::Draft;
use jsonschema::paths::LocationSegment;
use serde_json::{Map, Value, json};

use super::node::{SchemaNode, item_key, problem, warn_unchecked};
use crate::object::Fields;

/// Keywords that mean the same to the API server and to JSON Schema draft 4.
const PLAIN_KEYWORDS: &str = "type enum required pattern multipleOf minimum maximum minLength maxLength minItems \
    maxItems minProperties maxProperties uniqueItems";
/// The API server ignores formats that it does not know, and is looser than JSON Schema about the others.
const CHECKED_FORMATS: [&str; 7] = ["byte", "cidr", "date", "date-time", "ipv4", "ipv6", "uuid"];

pub(super) fn check(root: &SchemaNode) -> Vec<String> {
    let options = jsonschema::options()
        .with_draft(Draft::Draft4)
        .should_validate_formats(true)
        .with_format("byte", |text| {
            base64::engine::general_purpose::STANDARD
                .decode(text)
                .is_ok()
        })
        .with_format("cidr", is_cidr)
        .with_format("date", is_date)
        .with_format("uuid", is_uuid);
    let validator = match options.build(&to_draft4(root.schema, &[root.value])) {
        Ok(validator) => validator,
        Err(error) => return vec![format!("the schema is not valid: {error}")],
    };
    let mut problems = Vec::new();
    for error in validator.iter_errors(root.value) {
        let mut node = SchemaNode {
            path: String::new(),
            ..*root
        };
        let mut forgiven = node.is_unchanged();
        for segment in error.instance_path().iter() {
            node = match segment {
                LocationSegment::Index(index) if node.value.is_array() => node.item(index),
                key => node.field(&key.to_string()),
            };
            forgiven |= node.is_unchanged();
        }
        if !forgiven {
            problems.push(problem(&node.path, error.masked()));
        }
    }
    root.visit(&mut |node| problems.extend(first_duplicate(node)));
    problems
}

/// The part of `schema` that bears on `values`. Real CRDs are large and objects use little of them, so leaving
/// out the rest saves most of the work.
fn to_draft4(schema: &Value, values: &[&Value]) -> Value {
    let mut draft = Map::new();
    if values.is_empty()
        || (schema["nullable"] == true && values.iter().all(|value| value.is_null()))
    {
        return draft.into();
    }
    for (keyword, content) in schema.as_object().into_iter().flatten() {
        let converted = match keyword.as_str() {
            "properties" => (content.as_object().into_iter().flatten())
                .map(|(key, property)| {
                    let fields: Vec<_> = values.iter().filter_map(|value| value.get(key)).collect();
                    (key.clone(), to_draft4(property, &fields))
                })
                .collect(),
            "additionalProperties" => {
                let fields: Vec<_> = values
                    .iter()
                    .filter_map(|value| value.as_object())
                    .flat_map(Map::values)
                    .collect();
                to_draft4(content, &fields)
            }
            "items" => to_draft4(
                content,
                &values
                    .iter()
                    .flat_map(|value| value.items(""))
                    .collect::<Vec<_>>(),
            ),
            "allOf" | "anyOf" | "oneOf" => content
                .items("")
                .iter()
                .map(|branch| to_draft4(branch, values))
                .collect(),
            "not" => to_draft4(content, values),
            "exclusiveMinimum" if schema.get("minimum").is_some() => content.clone(),
            "exclusiveMaximum" if schema.get("maximum").is_some() => content.clone(),
            "format" if CHECKED_FORMATS.contains(&content.text("")) => content.clone(),
            "required" | "enum" if content.items("").is_empty() => continue,
            "type" if content == "" => continue,
            // Go's dialect is not JSON Schema's; the API server has the last word on the rest of it.
            "pattern" if !is_portable_pattern(content) => {
                warn_unchecked("pattern", content.text(""));
                continue;
            }
            _ if PLAIN_KEYWORDS.split(' ').any(|plain| plain == keyword) => content.clone(),
            _ => continue,
        };
        draft.insert(keyword.clone(), converted);
    }
    if schema["x-kubernetes-int-or-string"] == true {
        draft.insert("type".into(), json!(["integer", "string"]));
    }
    if schema["format"] == "int32" && schema["type"] == "integer" {
        draft.entry("minimum").or_insert(i32::MIN.into());
        draft.entry("maximum").or_insert(i32::MAX.into());
    }
    if schema["nullable"] == true && values.iter().any(|value| value.is_null()) {
        return json!({"anyOf": [{"type": "null"}, draft]});
    }
    draft.into()
}

fn is_portable_pattern(pattern: &Value) -> bool {
    !pattern.text("").contains("[:")
        && jsonschema::draft4::new(&json!({"pattern": pattern})).is_ok()
}

fn first_duplicate(node: &SchemaNode) -> Option<String> {
    let identity = |item: &Value| match node.schema.text("/x-kubernetes-list-type") {
        "set" => Some(item.to_string()),
        "map" => Some(json!(item_key(node.schema, item)).to_string()),
        _ => None,
    };
    let mut seen = HashSet::new();
    let index = node
        .value
        .items("")
        .iter()
        .map_while(identity)
        .position(|identity| !seen.insert(identity))?;
    (!node.is_unchanged()).then(|| problem(&node.item(index).path, "duplicates an earlier entry"))
}

fn is_cidr(text: &str) -> bool {
    text.split_once('/').is_some_and(|(address, length)| {
        match (address.parse::<IpAddr>(), length.parse::<u8>()) {
            (Ok(address), Ok(length)) => length <= if address.is_ipv4() { 32 } else { 128 },
            _ => false,
        }
    })
}

fn is_date(text: &str) -> bool {
    let time = json!(format!("{text}T00:00:00Z"));
    jsonschema::draft4::is_valid(&json!({"format": "date-time"}), &time)
}

fn is_uuid(text: &str) -> bool {
    let digits = text.replace('-', "");
    digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}
