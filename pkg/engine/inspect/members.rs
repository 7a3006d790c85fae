//! A set with no manifests at hand. Each member is held against what was last applied to it.

use anyhow::Result;
use futures::future::try_join_all;

use super::objects::{Inspected, compare, judge};
use crate::engine::apply_set::ApplySet;
use crate::engine::batch;
use crate::engine::options::Options;
use crate::engine::view::ClusterView;
use crate::object::status::ObjectStatus;
use crate::object::{Fields, ObjectId, last_applied};

pub async fn inspect(view: ClusterView<'_>, set: &ApplySet) -> Result<Vec<Inspected>> {
    let missing = |api_version: &str, id: ObjectId, reason: &str| Inspected {
        status: ObjectStatus {
            reason: Some(reason.into()),
            ..ObjectStatus::missing(api_version, id)
        },
        live: None,
    };
    let Some(kinds) = set.recorded_kinds(view).await? else {
        let reason = "the set has no record, so it is not installed here";
        return Ok(vec![missing("v1", set.record().id.clone(), reason)]);
    };
    let members = set.search(view).await?.applied(view.connected()?).await?;
    let mut lost = Vec::new();
    for name in &kinds {
        let (kind, group) = name.split_once('.').unwrap_or((name, ""));
        // A Job's TTL may have removed it.
        if name != "Job.batch" && !members.iter().any(|(_, live)| live.is(group, kind)) {
            let reason = "the set had objects of this kind, and none is left";
            lost.push(missing("", ObjectId::new(group, kind, "", "*"), reason));
        }
    }
    let (mut recorded, mut unrecorded) = (Vec::new(), Vec::new());
    for (resource, live) in members {
        let mut item = batch::live_item((resource, live.clone()));
        // The record is of the version that was applied, and the server may prefer another.
        match last_applied::record(&live) {
            Some(applied)
                if applied.api_version() == live.api_version() && applied.id() == live.id() =>
            {
                item.object.value = applied;
                recorded.push(item);
            }
            _ => unrecorded.push(async move { judge(view, &item.handle, live).await }),
        }
    }
    let mut all = compare(view, recorded, Options::default()).await?;
    for mut inspected in try_join_all(unrecorded).await? {
        inspected.status.verified = false;
        all.push(inspected);
    }
    all.extend(lost);
    Ok(all)
}
