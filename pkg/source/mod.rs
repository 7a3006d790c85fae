//! From a step to operations. A source only reads: it is given a [`ClusterView`](crate::engine::ClusterView), and
//! makes every check that can be made before the first write.

mod clusters;
mod context;
mod manifests;
mod namespace;
mod origins;
mod pivot;
mod plan;
mod settings;

pub use context::{MoveTargetView, StepContext};
pub use manifests::{LoadedManifests, load};
pub use origins::Origins;
pub use plan::plan;
pub use settings::{ActionName, Deploy, ManifestSettings, PruneBy, Remove, Work};
