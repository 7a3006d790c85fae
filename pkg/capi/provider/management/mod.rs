//! Providers on a management cluster: installing, upgrading, listing and removing them.

mod cert_manager;
mod checks;
mod choice;
mod dependents;
mod dropped;
mod install;
mod installed_objects;
mod layout;
mod management_cluster;
mod member;
pub mod operator;
mod stored;
mod uninstall;
mod upgrades;

pub use choice::{choose_with_implied, implied};
pub use install::{InstallSettings, ProviderInstall};
pub use uninstall::{ProviderRemoval, RemovalSettings};
pub use upgrades::{ProviderStatus, statuses};

use crate::engine::{Engine, Method, Options};

const MANAGER: &str = "porter-kubernetes";
const CLUSTERCTL_MANAGER: &str = "clusterctl";

/// A release may change what Kubernetes holds immutable, such as a selector; that object is then replaced.
fn applier<'a>(engine: &Engine<'a>) -> Engine<'a> {
    let method = Method::ServerSide {
        manager: MANAGER,
        takes_over: &[CLUSTERCTL_MANAGER],
    };
    // Server-side apply refuses unknown fields anyway, and strictness makes the server parse each CRD twice.
    let validate = engine.options.validate && engine.options.dry_run;
    engine.with(Options {
        method,
        validate,
        overwrite: true,
        force: true,
        ..engine.options
    })
}
