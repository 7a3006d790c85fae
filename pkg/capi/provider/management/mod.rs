//! Providers on a management cluster: installing, upgrading, listing and removing them.

mod cert_manager;
mod checks;
mod choice;
mod dependents;
mod dropped;
mod footprint;
mod install;
mod layout;
mod member;
pub mod operator;
mod stored;
mod survey;
mod uninstall;
mod upgrades;

pub use choice::{choose_with_implied, implied};
pub use install::{InstallSettings, Installation};
pub use uninstall::{Removal, RemovalSettings};
pub use upgrades::{Status, statuses};

use serde_json::Value;

use super::retarget::INJECT_CA;
use crate::engine::{Engine, Method, Options};
use crate::manifest::{Fields, FieldsMut};

const MANAGER: &str = "porter-kubernetes";
const CLUSTERCTL_MANAGER: &str = "clusterctl";
/// Releases built for older API servers carry an encoded line break where a CA bundle is to go.
const PLACEHOLDER_BUNDLE: &str = "Cg==";

/// A release may change what Kubernetes holds immutable, such as a selector; that object is then replaced.
fn applier<'a>(engine: &Engine<'a>) -> Engine<'a> {
    let method = Method::ServerSide { manager: MANAGER, takes_over: &[CLUSTERCTL_MANAGER] };
    // Server-side apply refuses unknown fields anyway, and strictness makes the server parse each CRD twice.
    let validate = engine.options.validate && engine.options.dry_run;
    engine.with(Options { method, validate, overwrite: true, force: true, ..engine.options })
}

/// Drops the fields that a controller fills in, which each run would otherwise take back.
fn cede_to_controllers(object: &mut Value) {
    if object.kind() == "ClusterRole" && object["aggregationRule"].is_object() {
        object.remove_at(&["rules"]);
    }
    let is_injected = object.annotation(INJECT_CA).is_some();
    let cede = |config: Option<&mut Value>| {
        if let Some(config) = config.filter(|config| is_injected || config["caBundle"] == PLACEHOLDER_BUNDLE) {
            config.remove_at(&["caBundle"]);
        }
    };
    if object.is_crd() {
        cede(object.pointer_mut("/spec/conversion/webhook/clientConfig"));
    } else if object.group() == "admissionregistration.k8s.io" {
        let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten();
        webhooks.for_each(|webhook| cede(webhook.get_mut("clientConfig")));
    }
}
