//! Applying as `kubectl apply` does, over the socket wherever no merge is needed.

use serde_json::{Value, json};

use crate::client::{ApiError, Client, Write};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::kubectl::KubernetesVersion;
use crate::object::compare::{self, Difference};
use crate::object::last_applied::LAST_APPLIED;
use crate::object::three_way::{self, Merged};
use crate::object::{CLIENT_SIDE_MANAGER, Fields, FieldsMut, builtin, diff};

/// Older servers do not refuse unknown fields; kubectl does that for them.
const VALIDATING_SERVER: KubernetesVersion = KubernetesVersion::new(1, 25, 0);

/// The result of one try.
pub enum Attempt {
    Unchanged,
    Written(Value),
    NeedsKubectl,
}

impl Attempt {
    pub fn written(self) -> Option<Value> {
        match self {
            Self::Written(after) => Some(after),
            Self::Unchanged | Self::NeedsKubectl => None,
        }
    }
}

/// As kubectl sends an object that does not exist yet.
pub fn creation(item: &Item, mut desired: Value) -> Write {
    desired.remove_at(&["metadata", "resourceVersion"]);
    Write::create(&item.handle.resource, three_way::without_nulls(&desired))
        .manager(CLIENT_SIDE_MANAGER)
}

/// `desired` carries its last-applied annotation.
pub async fn apply(
    run: &impl Interpreter,
    item: &Item,
    desired: Value,
    live: Option<&Value>,
) -> Result<Attempt, ApiError> {
    let (client, options, has_status) =
        (run.client(), run.options(), item.handle.resource.has_status);
    let server_checks_enough = !options.validate || client.server_version >= VALIDATING_SERVER;
    let request = match live {
        None if server_checks_enough => creation(item, desired),
        None => return Ok(Attempt::NeedsKubectl),
        Some(live) => {
            let difference = compare::difference(has_status, &desired, live);
            if difference == Difference::None {
                return Ok(Attempt::Unchanged);
            }
            let merged = three_way::merge(&desired, live, has_status, &[]);
            if merged.departs {
                return Box::pin(write_merged(run, item, &desired, live, merged)).await;
            }
            match difference {
                _ if changes_nothing(client, item, &desired, live).await => {
                    return Ok(Attempt::Unchanged);
                }
                Difference::Plain(patch) if options.overwrite && server_checks_enough => {
                    Write::merge_patch(item.handle.path(), patch).manager(CLIENT_SIDE_MANAGER)
                }
                _ => return Ok(Attempt::NeedsKubectl),
            }
        }
    };
    run.send_once(&request.strict(options.validate))
        .await
        .map(Attempt::Written)
}

/// Writes the mixin's own merge, in one request that holds only if the object is still `live`.
pub async fn write_merged(
    run: &impl Interpreter,
    item: &Item,
    desired: &Value,
    live: &Value,
    merged: Merged,
) -> Result<Attempt, ApiError> {
    if three_way::patch_between(live, &merged.object) == json!({}) {
        return Ok(Attempt::Unchanged);
    }
    let request =
        |object: &Value| pinned_patch(item, desired, live, object).strict(run.options().validate);
    if desired.annotation(LAST_APPLIED) == live.annotation(LAST_APPLIED) {
        let tried = run.client().dry_run_once(&request(&merged.object)).await;
        if tried.is_ok_and(|after| diff::is_same(live, &after)) {
            return Ok(Attempt::Unchanged);
        }
    }
    if !run.options().overwrite {
        return Err(ApiError::refusal(
            "it differs from the live object, and `overwrite` is false",
        ));
    }
    let refusal = match run.send_once(&request(&merged.object)).await {
        Err(error) if is_invalid(&error) && !merged.kept.is_empty() => error,
        result => return result.map(Attempt::Written),
    };
    // What others have set may not go with the manifest, as a `value` does not with a `valueFrom`.
    let has_status = item.handle.resource.has_status;
    let without = |released: &[String]| {
        request(&three_way::merge(desired, live, has_status, released).object)
    };
    let is_valid =
        async |released: &[String]| match run.client().dry_run_once(&without(released)).await {
            Err(error) if error.code == 422 => Ok(false),
            result => result.map(|_| true),
        };
    let mut released = merged.kept.clone();
    if !is_valid(&released).await? {
        return Err(refusal);
    }
    for field in &merged.kept {
        let mut fewer = released.clone();
        fewer.retain(|other| other != field);
        if is_valid(&fewer).await? {
            released = fewer;
        }
    }
    run.send_once(&without(&released))
        .await
        .map(Attempt::Written)
}

fn pinned_patch(item: &Item, desired: &Value, live: &Value, merged: &Value) -> Write {
    let mut patch = three_way::patch_between(live, merged);
    patch.set_metadata("resourceVersion", live.resource_version());
    // A manifest that names a version or a uid is meant for that one alone.
    for (field, pinned) in [
        ("resourceVersion", desired.resource_version()),
        ("uid", desired.uid()),
    ] {
        if !pinned.is_empty() {
            patch.set_metadata(field, pinned);
        }
    }
    Write::merge_patch(item.handle.path(), patch).manager(CLIENT_SIDE_MANAGER)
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
        Write::strategic_merge_patch
    } else {
        Write::merge_patch
    };
    let request = patch(item.handle.path(), desired.clone())
        .manager(CLIENT_SIDE_MANAGER)
        .strict(false);
    client
        .dry_run_once(&request)
        .await
        .is_ok_and(|merged| diff::is_same(live, &merged))
}
