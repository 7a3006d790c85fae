//! A server-side apply, as far as it can be told without a server.

use serde_json::{Value, json};

use super::covers;
use super::field_set::{self, FieldSet};
use super::owners::Owners;
use super::{Fields, FieldsMut, KUBECTL_MANAGER, ManagedFields};
use super::{aliases, last_applied, placeholders, secret, three_way};

/// What is sent of a manifest.
pub fn configuration(object: &Value, live: Option<&Value>, manager: &str) -> Value {
    // The server would refuse a null, or take it as a claim to the field.
    let mut desired = three_way::without_nulls(object);
    desired.remove_at(&["metadata", "managedFields"]);
    // As `data`, a key that a later version drops is removed; as `stringData` it would stay.
    secret::fold_string_data(&mut desired);
    let own = live.and_then(|live| ManagedFields::of(live).applied_by(manager));
    aliases::spell_out(&mut desired, own.map_or(FieldSet::EMPTY, |own| own.fields));
    let Some(live) = live else { return desired };
    for (pointer, _) in placeholders::filled_in(&desired, live, &Owners::of(live, Some(manager))) {
        if let Some((holder, key)) = pointer.rsplit_once('/')
            && let Some(holder) = desired.pointer_mut(holder)
        {
            holder.remove_at(&[key]);
        }
    }
    desired
}

/// Whether it is plain, without asking, that an apply would change nothing. `has_status` is whether that is a
/// subresource.
pub fn is_settled(desired: &Value, live: &Value, manager: &str, has_status: bool) -> bool {
    let mut ownable = desired.clone();
    for field in ["name", "namespace", "creationTimestamp"] {
        ownable.remove_at(&["metadata", field]);
    }
    ownable.map_at(&[]).retain(|key, value| match key.as_str() {
        "apiVersion" | "kind" => false,
        "metadata" => *value != json!({}),
        "status" => !has_status,
        _ => true,
    });
    match ManagedFields::of(live).applied_by(manager) {
        // An apply of nothing but a name leaves no entry.
        None => ownable == json!({}),
        Some(own) => {
            own.api_version == desired.api_version() && own.fields.is_settled(&ownable, live)
        }
    }
}

/// Whether `manager` has applied before, and owns the same fields in both states.
pub fn owns_the_same(before: &Value, after: &Value, manager: &str) -> bool {
    let owned = |state| {
        let own = ManagedFields::of(state).applied_by(manager)?;
        Some((own.api_version, own.fields))
    };
    owned(before).is_some() && owned(before) == owned(after)
}

/// `live` once `manager` has applied `desired`: what it set before goes, and what it sets now comes.
pub fn estimate(desired: &Value, live: &Value, manager: &str) -> Value {
    let own = ManagedFields::of(live)
        .applied_by(manager)
        .map(|own| own.fields);
    // A client-side apply is taken over. Its record tells its fields from the defaults that it owns too.
    let recorded = if own.is_none() || manager == KUBECTL_MANAGER {
        last_applied::record(live).map(|record| field_set::given_by(&record))
    } else {
        None
    };
    let mut result = live.clone();
    if let Some(before) = recorded.as_ref().map(FieldSet).or(own) {
        clear(&mut result, before, desired);
    }
    json_patch::merge(
        &mut result,
        &with_lists_merged(desired, live, own.unwrap_or(FieldSet::EMPTY)),
    );
    result
}

/// `desired`, with the defaults and the other managers' parts of each list that `own` has by key.
fn with_lists_merged(desired: &Value, live: &Value, own: FieldSet) -> Value {
    match desired {
        Value::Object(fields) => {
            let merged = fields.iter().map(|(key, field)| {
                let own = own.field(key).unwrap_or(FieldSet::EMPTY);
                (key.clone(), with_lists_merged(field, &live[key], own))
            });
            Value::Object(merged.collect())
        }
        Value::Array(items) if !own.is_leaf() => {
            let live = live.items("");
            let mut merged = Vec::new();
            for item in items {
                let Some((before, own)) = own.counterpart(item, live) else {
                    merged.push(item.clone());
                    continue;
                };
                let mut after = before.clone();
                clear(&mut after, own, item);
                json_patch::merge(&mut after, &with_lists_merged(item, before, own));
                merged.push(after);
            }
            let is_others = |item: &&Value| {
                item.is_object()
                    && own.item(item).is_none()
                    && !items.iter().any(|wanted| covers(wanted, item))
            };
            merged.extend(live.iter().filter(is_others).cloned());
            merged.into()
        }
        _ => desired.clone(),
    }
}

/// Takes the fields of `set` out of `value`, and the maps that this leaves empty.
fn clear(value: &mut Value, set: FieldSet, desired: &Value) {
    let Some(map) = value.as_object_mut() else {
        return;
    };
    map.retain(|key, field| {
        let Some(set) = set.field(key) else {
            return true;
        };
        if set.is_leaf() {
            // An empty map is recorded like an atomic one, but others may have filled it.
            return desired[key] == json!({});
        }
        clear(field, set, &desired[key]);
        field.as_object().is_some_and(|rest| !rest.is_empty())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(spec: Value, owned: Value) -> Value {
        let entry = json!({"manager": "m", "operation": "Apply", "apiVersion": "v1", "fieldsV1": {"f:spec": owned}});
        json!({"apiVersion": "v1", "metadata": {"managedFields": [entry]}, "spec": spec})
    }

    #[test]
    fn what_was_applied_and_is_no_longer_goes_and_the_rest_stays() {
        let live = applied(
            json!({"dropped": {"a": 1}, "shared": {"own": 1, "other": 2}, "atomic": {"a": 1}, "filled": {"a": 1}, "list": [1]}),
            json!({"f:dropped": {"f:a": {}}, "f:shared": {"f:own": {}}, "f:atomic": {}, "f:filled": {}, "f:list": {"v:1": {}}}),
        );
        let desired = json!({"spec": {"atomic": {"b": 2}, "filled": {}, "new": 1}});
        assert_eq!(
            estimate(&desired, &live, "m")["spec"],
            json!({"shared": {"other": 2}, "atomic": {"b": 2}, "filled": {"a": 1}, "new": 1})
        );
    }

    #[test]
    fn a_keyed_list_keeps_its_defaults_and_the_items_of_others() {
        let live = applied(
            json!({"list": [{"name": "a", "old": 1, "defaulted": 2}, {"name": "dropped"}, {"name": "injected"}]}),
            json!({"f:list": {r#"k:{"name":"a"}"#: {"f:name": {}, "f:old": {}}, r#"k:{"name":"dropped"}"#: {"f:name": {}}}}),
        );
        let desired = json!({"spec": {"list": [{"name": "a", "new": 3}]}});
        assert_eq!(
            estimate(&desired, &live, "m")["spec"]["list"],
            json!([{"name": "a", "defaulted": 2, "new": 3}, {"name": "injected"}])
        );
    }

    #[test]
    fn a_first_apply_drops_what_the_client_side_record_had() {
        let mut live =
            last_applied::annotated(&json!({"spec": {"a": 1, "b": 2, "empty": {}}})).unwrap();
        live["spec"]["empty"]["defaulted"] = 3.into();
        let result = estimate(&json!({"spec": {"a": 5}}), &live, "m");
        assert_eq!(result["spec"], json!({"a": 5, "empty": {"defaulted": 3}}));
    }

    #[test]
    fn an_apply_is_settled_only_for_its_own_manager_and_version() {
        let live = applied(json!({"a": 1, "defaulted": 2}), json!({"f:a": {}}));
        let desired = |version| json!({"apiVersion": version, "metadata": {"name": "x"}, "spec": {"a": 1}, "status": {}});
        assert!(is_settled(&desired("v1"), &live, "m", true));
        assert!(!is_settled(&desired("v1"), &live, "m", false));
        assert!(!is_settled(&desired("v1"), &live, "other", true));
        assert!(!is_settled(&desired("v2"), &live, "m", true));
    }
}
