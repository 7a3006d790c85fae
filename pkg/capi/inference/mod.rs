//! Works out from live objects which values a text's variables were given, where nobody stored them.
//!
//! Rendering the text with a marker for one variable shows the fields that it fills. Where it is the whole field, the
//! live object has its value there. Inside a longer text, the text around the marker is a [`pattern`] for the live one.

mod fields;
mod pattern;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::Value;

pub use fields::{Live, Shape};
pub use values::Doubt;

use crate::capi::variables::{Text, Values, Variables};
use crate::client::Client;
use crate::object::{Fields, FieldsMut, Object, secret};

/// Where some of a text's variables go, and what the cluster has there. It has no `Debug`, since that may be secret.
pub struct VariableUses<'a> {
    text: &'a Text,
    variables: &'a Variables,
    names: Vec<String>,
    /// The text's objects, as far as `variables` tell them.
    objects: Vec<Value>,
    uses: Vec<Use>,
    /// The variables that stand for more of the text than a field, so that no marker can follow them.
    untraceable: Vec<String>,
    /// By position in `objects`.
    live: BTreeMap<usize, Value>,
}

/// One variable in one field.
pub struct Use {
    pub name: String,
    pub pointer: String,
    pub shape: Shape,
    position: usize,
    /// The field's text, with a marker for the variable.
    marked: String,
}

impl<'a> VariableUses<'a> {
    /// `variables` are those that `text` will be rendered with, as far as they are known.
    pub async fn read(
        client: &Client,
        text: &'a Text,
        variables: &'a Variables,
        namespace: &str,
        names: &[String],
    ) -> Result<Self> {
        let mut usage = Self::trace(text, variables, names);
        let positions: BTreeSet<usize> = usage.uses.iter().map(|it| it.position).collect();
        let reads = positions.into_iter().map(async |position| {
            let live = read_as_written(client, &usage.objects[position], namespace).await?;
            anyhow::Ok(live.map(|live| (position, live)))
        });
        let live = try_join_all(reads).await?;
        usage.live = live.into_iter().flatten().collect();
        Ok(usage)
    }

    fn trace(text: &'a Text, variables: &'a Variables, names: &[String]) -> Self {
        let objects = if names.is_empty() {
            Vec::new()
        } else {
            sketch(text, variables)
        };
        let (mut uses, mut untraceable) = (Vec::new(), Vec::new());
        for name in names.iter() {
            if objects.is_empty() {
                break;
            }
            let marked = sketch(
                text,
                &variables.overridden_by(&[(name.clone(), pattern::OWN.into())].into()),
            );
            if marked.len() != objects.len() {
                untraceable.push(name.clone());
                continue;
            }
            for (position, (plain, marked)) in objects.iter().zip(&marked).enumerate() {
                for (pointer, shape) in fields::differences(plain, marked) {
                    let marked = marked
                        .pointer(&pointer)
                        .map(|field| shape.text_of(field))
                        .unwrap_or_default();
                    uses.push(Use {
                        name: name.clone(),
                        pointer,
                        shape,
                        position,
                        marked,
                    });
                }
            }
        }
        Self {
            text,
            variables,
            names: names.to_vec(),
            objects,
            uses,
            untraceable,
            live: BTreeMap::new(),
        }
    }

    pub fn uses_of(&self, name: &str) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(move |it| it.name == name)
    }

    /// As the text has it.
    pub fn object(&self, at: &Use) -> &Value {
        &self.objects[at.position]
    }

    pub fn counterpart(&self, at: &Use) -> Live {
        self.live.get(&at.position).map_or(Live::New, |live| {
            fields::counterpart(self.object(at), live, &at.pointer)
        })
    }

    fn sketch_with(&self, values: &Values) -> Vec<Value> {
        sketch(self.text, &self.variables.overridden_by(values))
    }
}

fn sketch(text: &Text, variables: &Variables) -> Vec<Value> {
    let unpack = |document: Object| match document.kind().ends_with("List") {
        true => document.items("/items").to_vec(),
        false => vec![document.value],
    };
    text.sketch(variables)
        .into_iter()
        .flat_map(unpack)
        .collect()
}

/// In the text's version, unless only a provider that is yet to be upgraded would serve that.
async fn read_as_written(
    client: &Client,
    object: &Value,
    namespace: &str,
) -> Result<Option<Value>> {
    let resource = match client.resource(object.api_version(), object.kind()).await? {
        None => {
            client
                .preferred_resource(object.group(), object.kind())
                .await?
        }
        served => served,
    };
    let Some(resource) = resource else {
        return Ok(None);
    };
    Ok(client
        .get(&resource, namespace, object.name())
        .await?
        .map(with_string_data))
}

/// The server keeps a Secret's `stringData` only as `data`.
fn with_string_data(mut live: Value) -> Value {
    if live.is_secret() {
        let decode = |key: &String| {
            let text = String::from_utf8(secret::value(&live, key)?).ok()?;
            Some((key.clone(), Value::from(text)))
        };
        let keys = live["data"]
            .as_object()
            .into_iter()
            .flat_map(|data| data.keys());
        let texts: Vec<_> = keys.filter_map(decode).collect();
        live.map_at(&["stringData"]).extend(texts);
    }
    live
}
