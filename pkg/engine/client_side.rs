//! Applying as `kubectl apply` does, over the socket wherever no merge is needed.

use serde_json::{Value, json};

use super::Engine;
use super::attempt::Attempt;
use super::resolve::Item;
use crate::client::{ApiError, Client, Request};
use crate::kubectl::Version;
use crate::object::builtin;
use crate::object::compare::{self, Difference, MANAGER};
use crate::object::diff;
use crate::object::mask::LAST_APPLIED;
use crate::object::three_way::{self, Merged};
use crate::object::{Fields, FieldsMut};

/// Older servers do not refuse unknown fields; kubectl does that for them.
pub const VALIDATING_SERVER: Version = Version::new(1, 25, 0);

/// As kubectl sends an object that does not exist yet.
pub fn creation(item: &Item, mut desired: Value) -> Request {
    desired.remove_at(&["metadata", "resourceVersion"]);
    Request::create(&item.handle.resource, three_way::without_nulls(&desired)).manager(MANAGER)
}

impl Engine<'_> {
    pub(super) async fn apply_client_side(
        &self,
        client: &Client,
        item: &Item,
        desired: Value,
        live: Option<&Value>,
    ) -> Result<Attempt, ApiError> {
        let server_checks_enough =
            !self.options.validate || client.server_version >= VALIDATING_SERVER;
        if let Some(live) = live {
            let merged = three_way::merge(&desired, live, item.handle.resource.has_status, &[]);
            if merged.departs {
                return self
                    .write_merged(client, item, &desired, live, merged)
                    .await;
            }
        }
        let request = match live {
            None if server_checks_enough => creation(item, desired),
            None => return Ok(Attempt::NeedsKubectl),
            Some(live) => {
                match compare::difference(item.handle.resource.has_status, &desired, live) {
                    Difference::None => return Ok(Attempt::Unchanged),
                    _ if changes_nothing(client, item, &desired, live).await => {
                        return Ok(Attempt::Unchanged);
                    }
                    Difference::Plain(patch) if self.options.overwrite && server_checks_enough => {
                        Request::merge_patch(item.handle.path(), patch).manager(MANAGER)
                    }
                    _ => return Ok(Attempt::NeedsKubectl),
                }
            }
        };
        client
            .send_once(
                &request
                    .strict(self.options.validate)
                    .dry_run(self.options.dry_run),
            )
            .await
            .map(Attempt::Written)
    }

    /// Writes the mixin's own merge, in one request that holds only if the object is still `live`.
    pub(super) async fn write_merged(
        &self,
        client: &Client,
        item: &Item,
        desired: &Value,
        live: &Value,
        merged: Merged,
    ) -> Result<Attempt, ApiError> {
        if three_way::patch_between(live, &merged.object) == json!({}) {
            return Ok(Attempt::Unchanged);
        }
        let send = async |object: &Value, is_trial: bool| {
            let mut patch = three_way::patch_between(live, object);
            patch.set_metadata("resourceVersion", live.resource_version());
            // A manifest that names a version or a uid is meant for that one alone.
            for field in ["resourceVersion", "uid"] {
                if let Some(pinned) = desired["metadata"][field]
                    .as_str()
                    .filter(|text| !text.is_empty())
                {
                    patch.set_metadata(field, pinned);
                }
            }
            let request = Request::merge_patch(item.handle.path(), patch)
                .manager(MANAGER)
                .strict(self.options.validate);
            client
                .send_once(&request.dry_run(is_trial || self.options.dry_run))
                .await
        };
        if desired.annotation(LAST_APPLIED) == live.annotation(LAST_APPLIED)
            && send(&merged.object, true)
                .await
                .is_ok_and(|after| diff::is_same(live, &after))
        {
            return Ok(Attempt::Unchanged);
        }
        if !self.options.overwrite {
            return Err(ApiError::refusal(
                "it differs from the live object, and `overwrite` is false",
            ));
        }
        let refusal = match send(&merged.object, false).await {
            Err(error) if is_invalid(&error) && !merged.kept.is_empty() => error,
            result => return result.map(Attempt::Written),
        };

        // What others have set may not go with the manifest, as a `value` does not with a `valueFrom`.
        let without = |released: &[String]| {
            three_way::merge(desired, live, item.handle.resource.has_status, released).object
        };
        let is_valid = async |released: &[String]| match send(&without(released), true).await {
            Err(error) if error.code == 422 => Ok(false),
            result => result.map(|_| true),
        };
        let mut released = merged.kept.clone();
        if !is_valid(&released).await? {
            return Err(refusal);
        }
        for field in &merged.kept {
            let fewer: Vec<String> = released
                .iter()
                .filter(|other| *other != field)
                .cloned()
                .collect();
            if is_valid(&fewer).await? {
                released = fewer;
            }
        }
        send(&without(&released), false).await.map(Attempt::Written)
    }
}

fn is_invalid(error: &ApiError) -> bool {
    error.code == 422 && !error.is_denial()
}

/// Lets the server tell drift from its own spelling (`0.5` as `500m`, an omitted `false`). When the manifest is
/// the one last applied there is nothing to drop, so merging all of it does what kubectl's patch would.
async fn changes_nothing(client: &Client, item: &Item, desired: &Value, live: &Value) -> bool {
    if desired.annotation(LAST_APPLIED) != live.annotation(LAST_APPLIED) {
        return false;
    }
    let patch = if builtin::is_group(desired.group()) {
        Request::strategic_merge_patch
    } else {
        Request::merge_patch
    };
    let request = patch(item.handle.path(), desired.clone())
        .manager(MANAGER)
        .strict(false)
        .dry_run(true);
    client
        .send_once(&request)
        .await
        .is_ok_and(|merged| diff::is_same(live, &merged))
}
