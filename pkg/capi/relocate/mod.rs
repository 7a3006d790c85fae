//! `move`, `export` and `import`.

mod settings;

pub use settings::{Export, Import, Move};
