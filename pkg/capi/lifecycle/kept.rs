//! Keeps the live value of what a step leaves out, whoever made or last scaled the objects.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::capi::inference::{Doubt, Live, Shape, VariableUses};
use crate::capi::template::{BUILT_IN, KUBERNETES_VERSION};
use crate::capi::variables::{Text, Values, Variables};
use crate::client::Client;
use crate::error::Problem;
use crate::object::{Fields, Object, ObjectId};

/// The values of variables that neither the step nor an earlier run gives.
#[derive(Default)]
pub struct Recovered {
    pub values: Values,
    /// Those to store, since a later template may word its text otherwise.
    pub lasting: BTreeSet<String>,
}

impl Recovered {
    /// `is_takeover` says that someone else made the cluster from `text`, with values that only its objects can tell.
    pub async fn find(
        management: &Client,
        text: &Text,
        variables: &Variables,
        namespace: &str,
        mut names: Vec<String>,
        is_takeover: bool,
    ) -> Result<Self> {
        let mut required: Vec<String> = BUILT_IN.map(String::from).into();
        required.extend(
            text.variables()
                .into_iter()
                .filter(|it| it.default.is_none())
                .map(|it| it.name),
        );
        let (mut recovered, mut doubts) = (Self::default(), Vec::new());
        // A value may be part of an object's name, and that object may tell further ones.
        loop {
            let known = variables.overridden_by(&recovered.values);
            let inferred = VariableUses::read(management, text, &known, namespace, &names)
                .await?
                .infer(&required, is_takeover);
            doubts.retain(|doubt: &Doubt| !names.contains(&doubt.name));
            doubts.extend(inferred.doubts);
            if inferred.values.is_empty() {
                break;
            }
            names.retain(|name| !inferred.values.contains_key(name));
            recovered.values.extend(inferred.values);
            if is_takeover {
                recovered.lasting.extend(inferred.from_text);
            }
        }
        let known = variables.overridden_by(&recovered.values);
        // What this mixin applied without a variable had the default, and one with no value at all is reported anyway.
        doubts.retain(|Doubt { name, object }| {
            let is_missing = required.contains(name) && known.get(name).is_none();
            !is_missing
                && object
                    .as_ref()
                    .map_or(is_takeover, |object| !super::is_ours(object))
        });
        let line = |Doubt { name, object }: &Doubt| match object {
            Some(object) => format!("\n  `{name}`, in {}", object.id()),
            None => format!("\n  `{name}`"),
        };
        ensure!(
            doubts.is_empty(),
            Problem::new(format!(
                "its objects do not tell which values these variables of `{}` had, and a default \
                 might change them:{}",
                text.source(),
                doubts.iter().map(line).collect::<String>()
            ))
            .hint(
                "set them under `variables` once, and they are stored; `dryRun: true` shows the \
                 effect"
            )
        );
        Ok(recovered)
    }
}

/// What the live objects have in the fields that consist of one variable alone.
pub struct LiveValues {
    name: String,
    places: Vec<LiveField>,
}

struct LiveField {
    /// With no namespace, since a template's objects all go to one.
    object: ObjectId,
    pointer: String,
    live: Live,
}

impl LiveValues {
    /// `variables` are those that `text` will be rendered with.
    pub async fn find(
        management: &Client,
        text: &Text,
        variables: &Variables,
        namespace: &str,
        names: &[String],
    ) -> Result<Vec<Self>> {
        let usage = VariableUses::read(management, text, variables, namespace, names).await?;
        let kept = |name: &String| {
            let places = usage
                .uses_of(name)
                .filter(|at| at.shape == Shape::Whole)
                .map(|at| LiveField {
                    object: key(usage.object(at)),
                    pointer: at.pointer.clone(),
                    live: usage.counterpart(at),
                });
            Self {
                name: name.clone(),
                places: places.collect(),
            }
        };
        Ok(names.iter().map(kept).collect())
    }

    fn first_value(&self) -> Option<&Value> {
        self.places.iter().find_map(|place| {
            if let Live::Has(value) = &place.live {
                Some(value)
            } else {
                None
            }
        })
    }

    /// Puts the live values into rendered objects. New machines get the version and count of those that exist.
    pub fn restore(&self, objects: &mut [Object]) {
        let is_built_in = BUILT_IN.contains(&self.name.as_str());
        for LiveField {
            object,
            pointer,
            live,
        } in &self.places
        {
            let Some(object) = objects
                .iter_mut()
                .find(|candidate| key(candidate) == *object)
            else {
                continue;
            };
            let value = match live {
                Live::Has(value) => Some(value),
                Live::Unset if is_built_in && self.name != KUBERNETES_VERSION => {
                    let (parent, field) = pointer.rsplit_once('/').unwrap_or_default();
                    let parent = object
                        .value
                        .pointer_mut(parent)
                        .and_then(Value::as_object_mut);
                    parent.and_then(|fields| fields.remove(field));
                    None
                }
                Live::Unset | Live::New if is_built_in => self.first_value(),
                Live::Unset | Live::New => None,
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
