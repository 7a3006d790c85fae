//! Providers and their clusters as folders and files. Only `save` and `remove` change a cluster.

mod browse;
mod check;
mod drafts;
mod edit;
mod path;
mod save;
mod spec;
mod starter;
mod state;

pub use check::LARGEST_SPEC;
pub use drafts::{Baseline, state_folder};
pub use path::{ClusterFolder, Inside, TreePath};
pub use save::SaveOptions;
pub use state::ClusterTree;
