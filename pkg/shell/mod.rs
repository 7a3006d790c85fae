//! Providers and their clusters as a tree, with two ways in: a prompt and a mount.

mod live;
#[cfg(unix)]
mod mount;
mod mounted;
#[cfg(not(unix))]
mod no_mount;
mod prompt;
mod remote;
mod run;
mod tree;

pub use prompt::InitOptions;
pub use run::{Frontend, ShellSettings, run};
