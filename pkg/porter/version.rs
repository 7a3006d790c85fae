//! What the mixin says about itself.

use serde_json::{Value, json};

/// The mixin's name, which is also the key of its steps.
pub const NAME: &str = "kubernetes";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const AUTHOR: &str = "the kubernetes mixin's authors";
/// `build/release` sets it.
const COMMIT: &str = match option_env!("KUBERNETES_MIXIN_COMMIT") {
    Some(commit) => commit,
    None => "unknown",
};

pub fn version() -> String {
    format!("{NAME} v{VERSION} ({COMMIT}) by {AUTHOR}")
}

pub fn version_json() -> Value {
    json!({"name": NAME, "version": format!("v{VERSION}"), "commit": COMMIT, "author": AUTHOR})
}
