//! Keeps the live value of what a step leaves out.
//!
//! Rendering a template with a marker for one variable shows the fields that consist of that variable alone. The
//! live objects have its value there, whoever made or last scaled them.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;
use serde_json::Value;

use crate::capi::provider::{Text, Values, Variables};
use crate::capi::template::{BUILT_IN, KUBERNETES_VERSION};
use crate::cluster::Cluster;
use crate::manifest::{Fields, FieldsMut, Object, ObjectId, mask};

const MARKER: &str = "marker-of-an-omitted-variable";

/// What the live objects say about one variable.
pub struct Kept {
    name: String,
    places: Vec<Place>,
}

struct Place {
    /// With no namespace, since a template's objects all go to one.
    object: ObjectId,
    pointer: String,
    live: Live,
}

enum Live {
    Has(Value),
    /// The field is left out, as a count is for an autoscaler.
    Unset,
    /// The object, or the part that has the field, is new.
    New,
}

impl Kept {
    /// `variables` are those that `text` will be rendered with, as far as they are known.
    pub async fn find(
        management: &Cluster,
        text: &Text,
        variables: &Variables,
        namespace: &str,
        names: &[String],
    ) -> Result<Vec<Self>> {
        let objects = sketch(text, variables);
        let mut marks: Vec<(&String, usize, String)> = Vec::new();
        for name in names {
            let marked = sketch(text, &variables.overridden_by(&[(name.clone(), MARKER.into())].into()));
            for (position, object) in marked.iter().enumerate().filter(|_| marked.len() == objects.len()) {
                marks.extend(marked_pointers(object).into_iter().map(|pointer| (name, position, pointer)));
            }
        }
        let reads = objects.iter().enumerate().filter(|(position, _)| marks.iter().any(|mark| mark.1 == *position));
        let reads = reads.map(async |(position, object)| {
            anyhow::Ok((position, (object, read_as_written(management, object, namespace).await?)))
        });
        let pairs: BTreeMap<_, _> = try_join_all(reads).await?.into_iter().collect();
        let place = |(_, position, pointer): &(&String, usize, String)| {
            let (object, live) = pairs.get(position)?;
            let live = live.as_ref().map_or(Live::New, |live| counterpart(object, live, pointer));
            Some(Place { object: key(object), pointer: pointer.clone(), live })
        };
        let places = |name: &String| marks.iter().filter(|mark| mark.0 == name).filter_map(place).collect();
        Ok(names.iter().map(|name| Self { name: name.clone(), places: places(name) }).collect())
    }

    fn first_value(&self) -> Option<&Value> {
        self.places.iter().find_map(|place| if let Live::Has(value) = &place.live { Some(value) } else { None })
    }

    /// The variables' values, for the fields that hold more than one of them alone.
    pub fn values(all: &[Self]) -> Values {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        all.iter().filter_map(|kept| Some((kept.name.clone(), text(kept.first_value()?)))).collect()
    }

    /// Puts the live values into rendered objects. New machines get the version and count of those that exist.
    pub fn restore(&self, objects: &mut [Object]) {
        let is_built_in = BUILT_IN.contains(&self.name.as_str());
        for Place { object, pointer, live } in &self.places {
            let Some(object) = objects.iter_mut().find(|candidate| key(candidate) == *object) else { continue };
            let value = match live {
                Live::Has(value) => Some(value),
                Live::Unset if is_built_in && self.name != KUBERNETES_VERSION => {
                    let (parent, field) = pointer.rsplit_once('/').unwrap_or_default();
                    let parent = object.value.pointer_mut(parent).and_then(Value::as_object_mut);
                    parent.and_then(|fields| fields.remove(field));
                    None
                }
                Live::Unset | Live::New => self.first_value().filter(|_| is_built_in),
            };
            // A count may be a number in one place and text in another.
            if let Some((field, value)) = object.value.pointer_mut(pointer).zip(value)
                && (matches!(live, Live::Has(_)) || field.is_string() == value.is_string())
            {
                *field = value.clone();
            }
        }
    }
}

fn key(object: &Value) -> ObjectId {
    ObjectId::new(object.group(), object.kind(), "", object.name())
}

fn sketch(text: &Text, variables: &Variables) -> Vec<Value> {
    let unpack = |document: Object| match document.kind().ends_with("List") {
        true => document.items("/items").to_vec(),
        false => vec![document.value],
    };
    text.sketch(variables).into_iter().flat_map(unpack).collect()
}

/// In the template's version, unless only a provider that is yet to be upgraded would serve that.
async fn read_as_written(management: &Cluster, object: &Value, namespace: &str) -> Result<Option<Value>> {
    match management.resource(object.api_version(), object.kind()).await? {
        Some(resource) => Ok(management.get(&resource, namespace, object.name()).await?.map(with_string_data)),
        None => super::read(management, &ObjectId { namespace: namespace.into(), ..key(object) }).await,
    }
}

/// The server keeps a Secret's `stringData` only as `data`.
fn with_string_data(mut live: Value) -> Value {
    if mask::is_secret(&live) {
        let decode = |(key, value): (&String, &Value)| {
            Some((key.clone(), Value::from(String::from_utf8(BASE64_STANDARD.decode(value.text("")).ok()?).ok()?)))
        };
        let texts: Vec<_> = live["data"].as_object().into_iter().flatten().filter_map(decode).collect();
        live.map_at(&["stringData"]).extend(texts);
    }
    live
}

fn marked_pointers(object: &Value) -> Vec<String> {
    let (mut found, mut open) = (Vec::new(), vec![(String::new(), object)]);
    while let Some((pointer, value)) = open.pop() {
        let inside = |step: &str| format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Object(fields) => open.extend(fields.iter().map(|(key, field)| (inside(key), field))),
            Value::Array(items) => open.extend(items.iter().zip(0..).map(|(item, at)| (inside(&at.to_string()), item))),
            _ if *value == MARKER && !["/metadata/name", "/metadata/namespace"].contains(&&*pointer) => {
                found.push(pointer)
            }
            _ => {}
        }
    }
    found.sort();
    found
}

/// What `live` has where `written` has `pointer`. List items are told apart by name, where they have one.
fn counterpart(mut written: &Value, mut live: &Value, pointer: &str) -> Live {
    let mut steps = pointer.split('/').skip(1).map(|step| format!("/{step}")).peekable();
    while let Some(step) = steps.next() {
        let Some(inner) = written.pointer(&step) else { return Live::New };
        let found = match (live, inner["name"].as_str()) {
            (Value::Array(items), Some(name)) => items.iter().find(|item| item["name"] == name),
            // Without a name, an item is the same one only in a list of the same length.
            (Value::Array(items), None) if items.len() != written.items("").len() => None,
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
