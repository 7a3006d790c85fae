//! Providers on a management cluster: installing, upgrading, listing and removing them.

mod cert_manager;
mod checks;
mod choice;
mod dependents;
mod direct;
mod dropped;
mod holders;
mod implied;
mod install;
mod installed_objects;
mod layout;
mod management_cluster;
mod member;
pub mod operator;
mod prerequisite;
mod stored;
mod uninstall;
mod upgrades;

use crate::engine::{Method, Options};
use crate::transform::Resolver;

pub use choice::choose_with_implied;
pub use implied::implied;
pub use install::ProviderInstall;
pub use stored::is_store as is_variable_store;
pub use uninstall::{ProviderRemoval, RemovalSettings};
pub use upgrades::{ProviderStatus, statuses};

const MANAGER: &str = "porter-kubernetes";
const PLAIN_MANAGER: &str = "porter-kubernetes-plain";
const CLUSTERCTL_MANAGER: &str = "clusterctl";

/// A release may change what Kubernetes holds immutable, such as a selector; that object is then replaced.
fn applier(step: Resolver<'_>) -> Resolver<'_> {
    let method = Method::ServerSide {
        manager: MANAGER,
        takes_over: &[CLUSTERCTL_MANAGER, PLAIN_MANAGER],
    };
    Resolver {
        options: Options {
            method,
            // As with clusterctl, a release may have fields of a newer Kubernetes.
            validate: false,
            plain_manager: Some(PLAIN_MANAGER),
            overwrite: true,
            force: true,
            ..step.options
        },
        ..step
    }
}
