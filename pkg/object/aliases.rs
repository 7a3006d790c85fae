//! A pod's account, which the server stores under two names. It restores either from the other, so a manifest
//! that drops one would leave the pod with its account.

use serde_json::Value;

use super::builtin;
use super::{Fields, FieldsMut};

/// The first wins where they differ.
const NAMES: [&str; 2] = ["serviceAccountName", "serviceAccount"];
const POD_SPECS: [&[&str]; 3] = [
    &["template", "spec"],
    &["spec", "template", "spec"],
    &["spec", "jobTemplate", "spec", "template", "spec"],
];

fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(value, |value, key| &value[key])
}

fn pod_spec(object: &Value) -> Option<&'static [&'static str]> {
    POD_SPECS
        .into_iter()
        .find(|path| builtin::is_group(object.group()) && at(object, path).is_object())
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
pub fn spell_out(desired: &mut Value, owned: &Value) {
    let Some(path) = pod_spec(desired) else {
        return;
    };
    let owned = path.iter().fold(owned, |set, key| &set[format!("f:{key}")]);
    let is_owned = NAMES
        .iter()
        .any(|key| owned.get(format!("f:{key}")).is_some());
    let spec = desired.map_at(path);
    let is_given = NAMES.iter().any(|key| spec.contains_key(*key));
    if (is_owned || is_given) && spec.get(NAMES[0]).is_none_or(|name| name == "") {
        let account = spec.entry(NAMES[1]).or_insert("".into()).clone();
        spec.insert(NAMES[0].into(), account);
    }
}
