//! What is done to objects between their source and the engine. All pass the one list in [`Transforms::new`].

mod change_cause;
mod controller_fields;
mod create_only;
mod images;
mod only;
mod pull_secrets;
mod resolver;
mod selector;
mod stage;

pub use change_cause::ChangeCause;
pub use images::{DeclaredImage, ImageRef, Images, Relocation, used_by};
pub use only::Only;
pub use pull_secrets::PullSecrets;
pub use resolver::{Resolver, TransformSettings, Transforms};
pub use stage::{Provenance, Transformed};
