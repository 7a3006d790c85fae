//! The part of a plan that no API server can be asked about.

use anyhow::Result;
use serde_json::{Value, json};

use super::change::Failures;
use super::resolve::{Item, Known};
use super::{Action, Change, Engine, KUBECTL_MANAGER, Method, server_side};
use crate::client::{ApiError, Client, Request};
use crate::event;
use crate::object::last_applied;
use crate::object::mask::{self, LAST_APPLIED};
use crate::object::three_way;
use crate::object::{Fields, FieldsMut, ObjectId};
use crate::openapi;

impl Engine<'_> {
    /// With no cluster, everything would be created.
    pub(super) fn preview_offline<'i>(&self, items: impl Iterator<Item = &'i Item>) -> Result<()> {
        let mut failures = Failures::default();
        for item in items {
            match self.check_against_planned_crd(item, None) {
                Ok(change) => self.conclude(item, change),
                Err(error) => failures.add(&item.object.origin, &item.handle.id, error),
            }
        }
        failures.into_result("would be rejected")
    }

    /// The change to an object whose kind or namespace is only planned; `None` for any other.
    pub(super) async fn preview(
        &self,
        client: &Client,
        item: &Item,
        read: Option<&Option<Value>>,
    ) -> Result<Option<Change>, ApiError> {
        if self.planned.creates(&ObjectId::new(
            "",
            "Namespace",
            "",
            &item.handle.id.namespace,
        )) || item.known == Known::Guessed
        {
            return self.check_against_planned_crd(item, None).map(Some);
        }
        let has_new_judge = item
            .judged_by
            .as_ref()
            .is_some_and(|id| self.planned.changes(id));
        if self.planned.crd_for(&item.object).is_none() && !has_new_judge {
            return Ok(None);
        }
        let mut live = match read {
            Some(live) => live.clone(),
            None => item.handle.read(client).await?,
        };
        // The planned CRD may add the version, while the object exists in another.
        if live.is_none()
            && let Some(served) = client
                .preferred_resource(item.object.group(), item.object.kind())
                .await?
        {
            live = client
                .get(&served, item.object.namespace(), item.object.name())
                .await?;
        }
        self.check_against_planned_crd(item, live.as_ref())
            .map(Some)
    }

    fn check_against_planned_crd(
        &self,
        item: &Item,
        live: Option<&Value>,
    ) -> Result<Change, ApiError> {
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
    pub(super) fn estimate(&self, item: &Item, live: Option<&Value>) -> Change {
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

    /// Whether a dry run failed for want of something that the real run would have created by then, such as
    /// a Pod's account or a binding's role.
    pub(super) fn lacks_only_what_is_planned(&self, error: &ApiError) -> bool {
        let is_missing = |id: &ObjectId| {
            let name = &id.name;
            error
                .message
                .to_lowercase()
                .replace(' ', "")
                .contains(&id.kind.to_lowercase())
                && (error.says(&format!("\"{name}\" not found"))
                    || error.says(&format!("with name {name} was found")))
        };
        self.planned.any_created(is_missing)
    }

    /// Whether a dry run was denied by rules that the plan changes, such as its Namespace's labels or a quota.
    pub(super) fn is_judged_anew(&self, item: &Item, error: &ApiError) -> bool {
        let namespace = &item.handle.id.namespace;
        let is_judge = |id: &ObjectId| match id.kind.as_str() {
            "Namespace" => id.name == *namespace,
            "ResourceQuota" | "LimitRange" => id.namespace == *namespace,
            _ => id.group == "admissionregistration.k8s.io" && error.says(&id.name),
        };
        let is_excused = error.is_denial() && self.planned.any_updated(is_judge);
        if is_excused {
            event::warn(format_args!(
                "{} is refused under rules that this plan changes: {error}",
                item.handle.id.qualified()
            ));
        }
        is_excused
    }

    /// A real run sends nothing for this object. Admission is still asked, but its answer cannot fail the plan.
    pub(super) async fn confirm_unchanged(
        &self,
        client: &Client,
        item: &Item,
        live: Value,
    ) -> Change {
        let change = Change::new(Action::Unchanged, live);
        match client
            .send_once(&Request::merge_patch(item.handle.path(), json!({})).dry_run(true))
            .await
        {
            Ok(_) => change,
            Err(error) => {
                let reason = mask::Redactor::of([&change.object]).redact(&error.message);
                event::warn(format_args!(
                    "{} is unchanged, but a write to it would fail: {reason}",
                    change.id.qualified()
                ));
                change.unverified()
            }
        }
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
