//! A StatefulSet's `volumeClaimTemplates`, which never reach the claims that exist.

use serde_json::Value;

use crate::client::{ApiError, ApiResource, Client};
use crate::engine::guard::{claim_prefix, without_ordinal};
use crate::object::Fields;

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
        && claim.pointer(SIZE).and_then(bytes) == template.pointer(SIZE).and_then(bytes)
}

/// The server respells a quantity, such as `1024Mi` as `1Gi`.
fn bytes(quantity: &Value) -> Option<u128> {
    let text = quantity
        .as_str()
        .map_or_else(|| quantity.to_string(), Into::into);
    let (number, base) = text
        .strip_suffix('i')
        .map_or((text.as_str(), 1000_f64), |number| (number, 1024.0));
    let power = number
        .chars()
        .next_back()
        .and_then(|suffix| "KMGTPE".find(suffix.to_ascii_uppercase()));
    let (digits, power) = power.map_or((number, 0), |power| {
        (&number[..number.len() - 1], power as i32 + 1)
    });
    Some((digits.parse::<f64>().ok()? * base.powi(power)).round() as u128)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_size_is_the_same_in_any_spelling() {
        for size in [
            json!("1536Mi"),
            json!("1.5Gi"),
            json!(1_610_612_736),
            json!("1610612.736k"),
        ] {
            assert_eq!(bytes(&size), Some(1_610_612_736), "{size}");
        }
        assert_eq!(bytes(&json!("2G")), bytes(&json!("2e9")));
        assert_eq!(bytes(&json!("large")), None);
    }
}
