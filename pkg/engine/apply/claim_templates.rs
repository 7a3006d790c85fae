//! A StatefulSet's `volumeClaimTemplates`, which never reach the claims that exist.

use serde_json::Value;

use crate::client::{ApiError, ApiResource, Client};
use crate::object::claim_names::{claim_prefix, without_ordinal};
use crate::object::{Fields, Quantity};

const TEMPLATES: &str = "/spec/volumeClaimTemplates";
const SIZE: &str = "/spec/resources/requests/storage";
const FIXED: [&str; 3] = [
    "/spec/accessModes",
    "/spec/storageClassName",
    "/spec/volumeMode",
];

/// The templates of `desired` that ask for something else than their namesakes in `live`.
pub fn changed<'a>(live: &Value, desired: &'a Value) -> Vec<&'a Value> {
    let templates = if live.is("apps", "StatefulSet") {
        desired.items(TEMPLATES)
    } else {
        &[]
    };
    let is_changed = |template: &&Value| {
        let namesake = live
            .items(TEMPLATES)
            .iter()
            .find(|old| old.name() == template.name());
        namesake.is_some_and(|old| !fits(old, template))
    };
    templates.iter().filter(is_changed).collect()
}

/// A claim of the StatefulSet that is not as one of its `templates` asks.
pub async fn stale_claim(
    client: &Client,
    live: &Value,
    templates: &[&Value],
) -> Result<Option<Value>, ApiError> {
    let claims = ApiResource::new(
        "v1",
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
        true,
    );
    let is_stale = |claim: &Value| {
        let is_from =
            |template: &Value| without_ordinal(claim.name()) == Some(&claim_prefix(live, template));
        templates
            .iter()
            .any(|template| is_from(template) && !fits(claim, template))
    };
    Ok(client
        .list(&claims, live.namespace(), "")
        .await?
        .into_iter()
        .find(is_stale))
}

fn fits(claim: &Value, template: &Value) -> bool {
    let agrees = |field: &&str| {
        template
            .pointer(field)
            .is_none_or(|wanted| Some(wanted) == claim.pointer(field))
    };
    FIXED.iter().all(agrees)
        && claim.pointer(SIZE).and_then(Quantity::of)
            == template.pointer(SIZE).and_then(Quantity::of)
}
