//! The fields that a variable fills, and their counterparts in a live object.

use serde_json::Value;

use super::pattern::OWN;

/// The fields that tell the items of a list apart.
const ITEM_KEYS: [&str; 2] = ["name", "path"];
pub const NAME: &str = "/metadata/name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The field consists of the variable alone.
    Whole,
    /// The variable is inside a longer text, or goes through an operator.
    Text,
    /// The variable is in a key of the map.
    Keys,
}

impl Shape {
    pub fn text_of(self, field: &Value) -> String {
        match (self, field) {
            (Self::Keys, Value::Object(fields)) => {
                fields.keys().cloned().collect::<Vec<_>>().join("\n")
            }
            (_, Value::String(text)) => text.clone(),
            (_, Value::Null) => String::new(),
            _ => field.to_string(),
        }
    }
}

pub enum Live {
    Has(Value),
    /// The field is left out, as a count is for an autoscaler.
    Unset,
    /// The object, or the part that has the field, is new.
    New,
}

/// Where an object that was rendered with a marker differs from the `plain` one.
pub fn differences(plain: &Value, marked: &Value) -> Vec<(String, Shape)> {
    let (mut found, mut open) = (Vec::new(), vec![(String::new(), plain, marked)]);
    while let Some((pointer, plain, marked)) = open.pop() {
        let inside =
            |step: &str| format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"));
        match (plain, marked) {
            _ if plain == marked || pointer == "/metadata/namespace" => {}
            (Value::Object(plain), Value::Object(marked)) => {
                open.extend(
                    plain
                        .iter()
                        .filter_map(|(key, field)| Some((inside(key), field, marked.get(key)?))),
                );
                if !plain.keys().eq(marked.keys()) {
                    found.push((pointer, Shape::Keys));
                }
            }
            (Value::Array(plain), Value::Array(marked)) if plain.len() == marked.len() => {
                let pairs = plain.iter().zip(marked).enumerate();
                open.extend(
                    pairs.map(|(at, (plain, marked))| (inside(&at.to_string()), plain, marked)),
                );
            }
            _ if *marked == OWN && pointer != NAME => found.push((pointer, Shape::Whole)),
            _ => found.push((pointer, Shape::Text)),
        }
    }
    found.sort_by(|one, other| one.0.cmp(&other.0));
    found
}

/// What `live` has where `written` has `pointer`.
pub fn counterpart(mut written: &Value, mut live: &Value, pointer: &str) -> Live {
    let mut steps = pointer
        .split('/')
        .skip(1)
        .map(|step| format!("/{step}"))
        .peekable();
    while let Some(step) = steps.next() {
        let Some(inner) = written.pointer(&step) else {
            return Live::New;
        };
        let found = match (written, live, item_key(inner)) {
            (_, Value::Array(items), Some(key)) => {
                items.iter().find(|item| item[key] == inner[key])
            }
            // Without a key, an item is the same one only in a list of the same length.
            (Value::Array(own), Value::Array(items), None) if items.len() != own.len() => None,
            _ => live.pointer(&step),
        };
        match found {
            Some(found) => (written, live) = (inner, found),
            None if steps.peek().is_none() && live.is_object() => return Live::Unset,
            None => return Live::New,
        }
    }
    Live::Has(live.clone())
}

/// All that may be the counterpart, where the items of a list on the way cannot be told apart.
pub fn lookalikes<'a>(written: &Value, live: &'a Value, pointer: &str) -> Vec<&'a Value> {
    let Some(tail) = pointer.strip_prefix('/') else {
        return vec![live];
    };
    let (step, rest) = pointer.split_at(tail.find('/').map_or(pointer.len(), |at| at + 1));
    let Some(inner) = written.pointer(step) else {
        return Vec::new();
    };
    let (Value::Array(own), Value::Array(items)) = (written, live) else {
        return live
            .pointer(step)
            .map(|found| lookalikes(inner, found, rest))
            .unwrap_or_default();
    };
    let key = item_key(inner);
    let is_same =
        |one: &Value, other: &Value| key.map_or(one == other, |key| one[key] == other[key]);
    let is_in_key = key.is_none_or(|key| rest.strip_prefix('/') == Some(key));
    let may_be_it = |item: &&Value| {
        is_same(item, inner) || (is_in_key && !own.iter().any(|other| is_same(item, other)))
    };
    items
        .iter()
        .filter(may_be_it)
        .flat_map(|item| lookalikes(inner, item, rest))
        .collect()
}

fn item_key(item: &Value) -> Option<&'static str> {
    ITEM_KEYS.into_iter().find(|key| item[key].is_string())
}
