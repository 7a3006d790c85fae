//! Everything that people see.

mod console;

pub use console::{Console, data, error};

/// A table's cell. One very long cell does not widen its whole column.
pub fn padded(text: &str, width: usize) -> String {
    format!("{text:0$}", width.min(100))
}
