//! Which kubectl fits a cluster, getting it, and running it.

mod checksum;
mod config;
mod download;
mod fit;
mod mirror;
mod policy;
mod release;
mod run;
mod store;
mod version;

pub use config::{CONFIG_VARIABLE, Config, KindSource};
pub use fit::{Fit, fit};
pub use release::KubectlRelease;
pub use run::{Kubectl, Target};
pub use version::KubernetesVersion;
