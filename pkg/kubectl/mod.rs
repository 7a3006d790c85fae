//! Which kubectl fits a cluster, getting it, and running it.

mod run;
mod version;

pub use run::{Kubectl, Target};
pub use version::Version;
