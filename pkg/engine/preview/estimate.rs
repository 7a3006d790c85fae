//! Changes that no API server can be asked about.

use serde_json::{Value, json};

use crate::client::ApiError;
use crate::engine::item::Item;
use crate::engine::options::{Method, Options};
use crate::engine::planned::Planned;
use crate::object::mask::LAST_APPLIED;
use crate::object::server_side;
use crate::object::{Action, Change, Fields, FieldsMut, KUBECTL_MANAGER, last_applied, three_way};
use crate::openapi;

pub struct Estimator<'a> {
    pub planned: &'a Planned,
    pub options: Options,
}

impl Estimator<'_> {
    /// Defaulted and validated, where the object's CRD is planned.
    pub fn checked(&self, item: &Item, live: Option<&Value>) -> Result<Change, ApiError> {
        let mut after = self.merged(item, live);
        let Some(crd) = self.planned.crd_for(&item.object) else {
            return Ok(Change::between(live, after).unverified());
        };
        let version = crd
            .items("/spec/versions")
            .iter()
            .find(|version| version["name"] == item.handle.resource.version());
        let Some(version) = version.filter(|version| version["served"] == true) else {
            return Err(ApiError::refusal(format!(
                "the planned CRD does not serve `{}`",
                item.object.api_version()
            )));
        };
        let schema = &version["schema"]["openAPIV3Schema"];
        let mut problems = Vec::new();
        if self.options.validate {
            let unknown = openapi::prune_unknown(schema, &mut item.object.value.clone(), true);
            problems.extend(unknown.iter().map(|path| format!("unknown field `{path}`")));
        }
        // The server also prunes and defaults what it reads from storage, so that alone is no change.
        let mut before = live.cloned();
        for state in before.iter_mut().chain([&mut after]) {
            openapi::prune_unknown(schema, state, true);
            openapi::apply_defaults(schema, state);
        }
        let change = Change::between(before.as_ref(), after).unverified();
        if change.action != Action::Unchanged {
            problems.extend(openapi::validate(schema, &change.object, before.as_ref()));
        }
        if problems.is_empty() {
            return Ok(change);
        }
        Err(ApiError::refusal(format!(
            "invalid under the planned CRD: {}",
            problems.join("; ")
        )))
    }

    /// The change as far as it can be told without the server.
    pub fn unchecked(&self, item: &Item, live: Option<&Value>) -> Change {
        Change::between(live, self.merged(item, live)).unverified()
    }

    fn merged(&self, item: &Item, live: Option<&Value>) -> Value {
        let annotated = last_applied::annotated(&item.object)
            .filter(|_| self.options.method == Method::ClientSide);
        if let Some((desired, live)) = annotated.as_ref().zip(live) {
            return three_way::merge(desired, live, item.handle.resource.has_status, &[]).object;
        }
        let manager = match self.options.method {
            Method::ServerSide { manager, .. } => manager,
            Method::ClientSide => KUBECTL_MANAGER,
        };
        let mut desired =
            server_side::configuration(annotated.as_ref().unwrap_or(&item.object), live, manager);
        desired.remove_at(&["metadata", "creationTimestamp"]);
        if item.handle.resource.has_status {
            desired.remove_at(&["status"]);
        }
        let Some(live) = live else { return desired };
        let mut merged = live.clone();
        let record = live
            .annotation(LAST_APPLIED)
            .and_then(|record| serde_json::from_str(record).ok());
        remove_dropped(
            &mut merged,
            &record.unwrap_or_else(|| self.owned_by_apply(live)),
            &desired,
        );
        json_patch::merge(&mut merged, &desired);
        merged
    }

    /// The maps' keys that the last server-side apply set, in the shape of the object.
    fn owned_by_apply(&self, live: &Value) -> Value {
        fn shape(set: &Value) -> Value {
            let fields = set.as_object().into_iter().flatten();
            let keys: serde_json::Map<String, Value> = fields
                .filter_map(|(key, set)| Some((key.strip_prefix("f:")?.to_owned(), shape(set))))
                .collect();
            if keys.is_empty() {
                true.into()
            } else {
                keys.into()
            }
        }
        let Method::ServerSide { manager, .. } = self.options.method else {
            return Value::Null;
        };
        let own = live
            .items("/metadata/managedFields")
            .iter()
            .find(|entry| entry["manager"] == manager && entry["operation"] == "Apply");
        own.map(|entry| shape(&entry["fieldsV1"]))
            .unwrap_or_default()
    }
}

/// Takes out of `state` what `original` had and `desired` no longer has. List items are told apart by name.
fn remove_dropped(state: &mut Value, original: &Value, desired: &Value) {
    match (state, original) {
        (Value::Object(state), Value::Object(original)) => {
            for (key, was) in original {
                match (state.get_mut(key), desired.get(key)) {
                    (Some(value), Some(wanted)) => remove_dropped(value, was, wanted),
                    (Some(value), None) if was.is_object() => {
                        remove_dropped(value, was, &Value::Null);
                        state.retain(|other, value| other != key || *value != json!({}));
                    }
                    _ => _ = state.remove(key),
                }
            }
        }
        (Value::Array(state), Value::Array(original)) => state.retain_mut(|item| {
            let name = item.text("/name").to_owned();
            let is_namesake = |other: &&Value| !name.is_empty() && other["name"] == name;
            match (
                original.iter().find(is_namesake),
                desired.items("").iter().find(is_namesake),
            ) {
                (Some(was), Some(wanted)) => remove_dropped(item, was, wanted),
                (Some(_), None) => return false,
                _ => {}
            }
            true
        }),
        _ => {}
    }
}
