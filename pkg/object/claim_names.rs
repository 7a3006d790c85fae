//! How a StatefulSet names its PersistentVolumeClaims.

use serde_json::Value;

use super::Fields;

/// A StatefulSet's claims are named `TEMPLATE-SET-ORDINAL`.
pub fn claim_prefix(stateful_set: &Value, template: &Value) -> String {
    format!("{}-{}", template.name(), stateful_set.name())
}

/// The name without its ordinal, if it has one.
pub fn without_ordinal(claim: &str) -> Option<&str> {
    let (prefix, ordinal) = claim.rsplit_once('-')?;
    ordinal.parse::<u32>().is_ok().then_some(prefix)
}
