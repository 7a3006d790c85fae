//! `move`, `export` and `import`.

mod ledger;
pub mod record;
mod settings;

pub use settings::{Export, Import, Move};

const MANAGER: &str = "porter-move";
