//! Keeps a template from taking all memory.

use anyhow::{Context, Result, ensure};

use super::values::Value;
use crate::yaml::limits::NESTING;

/// No object that Kubernetes stores is larger.
const LARGEST: usize = 3 << 20;
const TOO_LARGE: &str = "the result is larger than 3 MiB";

pub fn within_limit(size: usize) -> Result<()> {
    ensure!(size <= LARGEST, TOO_LARGE);
    Ok(())
}

/// The size of `values` together, or an error past the limit. A part that is shared counts each time, as in print.
pub fn weigh(values: &[Value]) -> Result<usize> {
    let mut room = LARGEST;
    values
        .iter()
        .try_for_each(|value| fill(value, 0, &mut room))?;
    Ok(LARGEST - room)
}

fn fill(value: &Value, depth: usize, room: &mut usize) -> Result<()> {
    ensure!(
        depth <= NESTING,
        "a value is nested deeper than {NESTING} levels"
    );
    *room = room
        .checked_sub(value.len().unwrap_or_default())
        .context(TOO_LARGE)?;
    match value {
        Value::List(items) => items
            .iter()
            .try_for_each(|item| fill(item, depth + 1, room)),
        Value::Map(map) => map.borrow().iter().try_for_each(|(key, value)| {
            *room = room.checked_sub(key.len()).context(TOO_LARGE)?;
            fill(value, depth + 1, room)
        }),
        _ => Ok(()),
    }
}
