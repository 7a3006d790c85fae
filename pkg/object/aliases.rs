//! A pod's account, which the server stores under two names. It restores either from the other, so a manifest
//! that drops one would leave the pod with its account.

use serde_json::Value;

use super::builtin;
use super::field_set::FieldSet;
use super::{Fields, FieldsMut, PodSpec};

/// The first wins where they differ.
const NAMES: [&str; 2] = ["serviceAccountName", "serviceAccount"];

fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(value, |value, key| &value[key])
}

/// A Pod's own account never changes.
fn pod_spec(object: &Value) -> Option<&'static [&'static str]> {
    if !builtin::is_group(object.group()) || object.kind() == "Pod" {
        return None;
    }
    Some(PodSpec::of(object)?.path)
}

/// Carries a merge's change of one name over to the other. True when the server would have undone the change.
pub fn align(merged: &mut Value, live: &Value) -> bool {
    let Some(path) = pod_spec(merged) else {
        return false;
    };
    let [name, alias] = NAMES.map(|key| at(merged, path)[key].text("").to_owned());
    let [old_name, old_alias] = NAMES.map(|key| at(live, path)[key].text(""));
    let stale = match (name == old_name, alias == old_alias) {
        (false, true) if name.is_empty() => NAMES[1],
        (true, false) => NAMES[0],
        _ => return false,
    };
    merged.map_at(path).remove(stale);
    true
}

/// Gives a server-side apply both names where one would not do. `owned` is what the last apply set.
pub fn spell_out(desired: &mut Value, owned: FieldSet) {
    let Some(path) = pod_spec(desired) else {
        return;
    };
    let owned = owned.at(path).unwrap_or(FieldSet::EMPTY);
    let is_owned = NAMES.iter().any(|key| owned.field(key).is_some());
    let spec = desired.map_at(path);
    let is_given = NAMES.iter().any(|key| spec.contains_key(*key));
    if (is_owned || is_given) && spec.get(NAMES[0]).is_none_or(|name| name == "") {
        let account = spec.entry(NAMES[1]).or_insert("".into()).clone();
        spec.insert(NAMES[0].into(), account);
    }
}
