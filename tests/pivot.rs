//! `move`, `export` and `import`, between two real API servers.

mod backups;
mod checks;
mod failures;
mod moving;
mod peers;
mod settling;
pub mod stage;
