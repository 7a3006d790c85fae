//! Fields that a manifest leaves for a controller to fill in. Writing them again would undo the controller's work.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::owners::Owners;
use super::{Fields, FieldsMut};

/// Each asks cert-manager or OpenShift to write the object's CA bundles.
const INJECTIONS: [&str; 4] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
];
/// Anything longer was meant as a certificate, and is the server's to judge.
const LONGEST_PLACEHOLDER: usize = 64;

/// Drops what stands for nothing: an aggregated role's rules, and a CA bundle such as `Cg==`.
pub fn drop_from(object: &mut Value) {
    if object.is("rbac.authorization.k8s.io", "ClusterRole")
        && object["aggregationRule"].is_object()
    {
        object.remove_at(&["rules"]);
    }
    let is_injected = is_injected(object);
    let is_placeholder = |bundle: &str| match BASE64_STANDARD.decode(bundle.trim()) {
        Ok(bytes) => bytes.len() <= LONGEST_PLACEHOLDER,
        Err(_) => is_injected && bundle.len() <= LONGEST_PLACEHOLDER,
    };
    for holder in bundle_holders(object) {
        if let Some(holder) = object.pointer_mut(&holder)
            && holder["caBundle"].as_str().is_some_and(is_placeholder)
        {
            holder.remove_at(&["caBundle"]);
        }
    }
}

/// Fields that are needed to begin with, and that a controller has replaced since: a real CA bundle that is to be
/// injected, and the empty keys of a TLS Secret. Each is a JSON pointer into `desired`, with the live value.
pub fn filled_in<'a>(
    desired: &Value,
    live: &'a Value,
    owners: &Owners,
) -> Vec<(String, &'a Value)> {
    let mut fields = Vec::new();
    if desired.is_secret() && desired["type"] == "kubernetes.io/tls" {
        for key in ["tls.crt", "tls.key", "ca.crt"] {
            if desired["data"][key] == "" {
                fields.push((
                    format!("/data/{key}"),
                    &live["data"][key],
                    owners.field("data").field(key),
                ));
            }
        }
    }
    let holders = if is_injected(desired) {
        bundle_holders(desired)
    } else {
        Vec::new()
    };
    for pointer in holders.into_iter().map(|holder| holder + "/caBundle") {
        if let Some((found, owners)) = counterpart(&pointer, desired, live, owners.clone()) {
            fields.push((pointer, found, owners));
        }
    }
    fields.retain(|(_, found, owners)| found.is_string() && owners.include_others());
    fields
        .into_iter()
        .map(|(pointer, found, _)| (pointer, found))
        .collect()
}

/// Follows `pointer` through `desired`, and through `live` by the names of list items.
fn counterpart<'a, 'o>(
    pointer: &str,
    mut desired: &Value,
    mut live: &'a Value,
    mut owners: Owners<'o>,
) -> Option<(&'a Value, Owners<'o>)> {
    for step in pointer.split('/').skip(1) {
        if let Ok(index) = step.parse::<usize>() {
            desired = desired.get(index)?;
            live = live
                .items("")
                .iter()
                .find(|item| item["name"] == desired["name"])?;
            owners = owners.item(live);
        } else {
            (desired, live, owners) = (desired.get(step)?, live.get(step)?, owners.field(step));
        }
    }
    Some((live, owners))
}

fn is_injected(object: &Value) -> bool {
    INJECTIONS.iter().any(|key| {
        object
            .annotation(key)
            .is_some_and(|value| !["", "false"].contains(&value))
    })
}

/// JSON pointers to the maps that may have a `caBundle`.
fn bundle_holders(object: &Value) -> Vec<String> {
    match object.group() {
        "apiextensions.k8s.io" => vec!["/spec/conversion/webhook/clientConfig".into()],
        "apiregistration.k8s.io" => vec!["/spec".into()],
        "admissionregistration.k8s.io" => (0..object.items("/webhooks").len())
            .map(|index| format!("/webhooks/{index}/clientConfig"))
            .collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_bundle_that_is_no_certificate_is_dropped() {
        let certificate = BASE64_STANDARD.encode("certificate".repeat(50));
        for (bundle, stays) in [
            ("Cg==", false),
            ("", false),
            (&certificate, true),
            ("${CA}", true),
        ] {
            let mut service =
                json!({"apiVersion": "apiregistration.k8s.io/v1", "spec": {"caBundle": bundle}});
            drop_from(&mut service);
            assert_eq!(service["spec"].get("caBundle").is_some(), stays, "{bundle}");
        }
    }
}
