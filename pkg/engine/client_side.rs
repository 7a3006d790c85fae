//! Applying as `kubectl apply` does, over the socket wherever no merge is needed.

use serde_json::Value;

use super::attempt::Attempt;
use super::compare::{self, Difference, MANAGER};
use super::resolve::Item;
use super::{Engine, diff};
use crate::cluster::{ApiError, Cluster, Request, builtin};
use crate::kubectl::Version;
use crate::manifest::mask::LAST_APPLIED;
use crate::manifest::{self, Fields, FieldsMut};

/// The server's limit on an object's annotations, keys included.
const ANNOTATION_BYTES: usize = 256 * 1024;
/// Older servers do not refuse unknown fields; kubectl does that for them.
const VALIDATING_SERVER: Version = Version::new(1, 25, 0);

/// The object with its last-applied annotation, or `None` when that would not fit.
pub fn annotated(object: &Value) -> Option<Value> {
    let mut object = object.clone();
    object.map_at(&["metadata", "annotations"]).remove(LAST_APPLIED);
    let record = manifest::to_go_json(&object) + "\n";
    object.set_annotation(LAST_APPLIED, &record);
    let annotations = object.map_at(&["metadata", "annotations"]);
    let size: usize = annotations.iter().map(|(key, value)| key.len() + value.text("").len()).sum();
    (size <= ANNOTATION_BYTES).then_some(object)
}

/// As kubectl sends an object that does not exist yet.
pub fn creation(item: &Item, mut desired: Value) -> Request {
    desired.remove_at(&["metadata", "resourceVersion"]);
    drop_nulls(&mut desired);
    Request::create(&item.handle.resource, desired).manager(MANAGER)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Engine<'_> {
    pub(super) async fn apply_client_side(
        &self,
        cluster: &Cluster,
        item: &Item,
        desired: Value,
        live: Option<&Value>,
    ) -> Result<Attempt, ApiError> {
        let server_checks_enough = !self.options.validate || cluster.server_version >= VALIDATING_SERVER;
        let request = match live {
            None if server_checks_enough => creation(item, desired),
            None => return Ok(Attempt::NeedsKubectl),
            Some(live) => match compare::difference(&item.handle.resource, &desired, live) {
                Difference::None => return Ok(Attempt::Unchanged),
                _ if changes_nothing(cluster, item, &desired, live).await => return Ok(Attempt::Unchanged),
                Difference::Plain(patch) if self.options.overwrite && server_checks_enough => {
                    Request::merge_patch(item.handle.path(), patch).manager(MANAGER)
                }
                _ => return Ok(Attempt::NeedsKubectl),
            },
        };
        cluster
            .send_once(&request.strict(self.options.validate).dry_run(self.options.dry_run))
            .await
            .map(Attempt::Written)
    }
}

/// Lets the server tell drift from its own spelling (`0.5` as `500m`, an omitted `false`). When the manifest is
/// the one last applied there is nothing to drop, so merging all of it does what kubectl's patch would.
async fn changes_nothing(cluster: &Cluster, item: &Item, desired: &Value, live: &Value) -> bool {
    if desired.annotation(LAST_APPLIED) != live.annotation(LAST_APPLIED) {
        return false;
    }
    let patch = if builtin::is_group(desired.group()) { Request::strategic_merge_patch } else { Request::merge_patch };
    let request = patch(item.handle.path(), desired.clone()).manager(MANAGER).strict(false).dry_run(true);
    cluster.send_once(&request).await.is_ok_and(|merged| diff::is_same(live, &merged))
}
