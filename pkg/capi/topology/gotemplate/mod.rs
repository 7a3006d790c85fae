//! Go templates, as classes use them for names, conditions and values.
//!
//! A library parses them. They run here, since the library has neither methods, nor maps that change, nor a time limit.

mod builtins;
mod calls;
mod evaluate;
mod program;
mod size;
mod sprig;
#[cfg(test)]
mod tests;
mod values;

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use program::{Flavour, Program};

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// A patch's template: sprig's functions, and a missing key is empty.
pub fn render(source: &str, data: &Value) -> Result<String> {
    evaluate::run(&Program::parse(source, Flavour::Patch)?, data, TIME_LIMIT)
}

/// A naming template: no sprig, and a missing key is an error.
pub fn render_strictly(source: &str, data: &Value) -> Result<String> {
    evaluate::run(&Program::parse(source, Flavour::Name)?, data, TIME_LIMIT)
}
