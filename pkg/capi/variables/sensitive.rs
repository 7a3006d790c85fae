//! Which variables' values are masked. They are stored as one text within a Secret, which tells no single value.

use super::layers::Values;
use crate::object::secrets::{self, DISTINCTIVE_LENGTH};

/// The last words of variables that a plan must show, even if a Secret repeats them.
const SETTINGS: [&str; 13] = [
    "VERSION",
    "COUNT",
    "REPLICAS",
    "REGION",
    "LOCATION",
    "ZONE",
    "TYPE",
    "FLAVOR",
    "SIZE",
    "NAMESPACE",
    "PORT",
    "TTL",
    "TIMEOUT",
];

/// Has those of `values` masked whose names say that they are secret.
pub fn learn_secrets_among(values: &Values) {
    for (name, value) in values {
        learn(name, value, false);
    }
}

/// Whether the name says so, and the value is more than a switch.
pub fn is_credential(name: &str, value: &str) -> bool {
    !value.is_empty() && value.parse::<bool>().is_err() && is_sensitive(name, value, false)
}

pub(super) fn learn(name: &str, value: &str, is_in_a_secret: bool) {
    if is_sensitive(name, value, is_in_a_secret) {
        secrets::known().learn(value);
    }
}

pub fn is_sensitive(name: &str, value: &str, is_in_a_secret: bool) -> bool {
    let name = name.to_uppercase();
    let last_word = name.rsplit('_').next().unwrap_or_default();
    if name == "CLUSTER_NAME" || SETTINGS.contains(&last_word) {
        return false;
    }
    // `AWS_SSH_KEY_NAME` only names a secret.
    let is_so_named = secrets::is_secret_name(&name) && last_word != "NAME";
    is_so_named || (is_in_a_secret && value.len() >= DISTINCTIVE_LENGTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_sensitive_and_settings_never_are() {
        for (name, elsewhere, in_a_secret) in [
            ("VSPHERE_PASSWORD", true, true),
            ("AWS_B64ENCODED_CREDENTIALS", true, true),
            ("hcloud_token", true, true),
            ("VSPHERE_USERNAME", false, true),
            ("AWS_SSH_KEY_NAME", false, true),
            ("KUBERNETES_VERSION", false, false),
            ("WORKER_MACHINE_COUNT", false, false),
            ("AWS_REGION", false, false),
            ("AWS_NODE_MACHINE_TYPE", false, false),
            ("KUBEADM_BOOTSTRAP_TOKEN_TTL", false, false),
            ("CLUSTER_NAME", false, false),
        ] {
            let verdicts = [false, true].map(|place| is_sensitive(name, "a value", place));
            assert_eq!(verdicts, [elsewhere, in_a_secret], "{name}");
        }
    }

    #[test]
    fn a_short_value_is_sensitive_only_by_its_name() {
        assert!(is_sensitive("PASSWORD", "4711", false));
        assert!(!is_sensitive("LOG_LEVEL", "4", true));
    }
}
