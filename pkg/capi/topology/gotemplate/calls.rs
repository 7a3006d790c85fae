//! Calls functions, and keeps what they take, give and store within bounds.

use std::slice;

use anyhow::{Context, Result, ensure};

use super::size::weigh;
use super::sprig::Function;
use super::values::{SharedDict, Value};

/// These neither walk a value nor make one, so a loop may call them on a large map at no cost.
const SHALLOW: [&str; 7] = ["index", "len", "get", "hasKey", "not", "empty", "unset"];
const MERGES: [&str; 4] = ["merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite"];
const MOST_STORED: usize = 64 << 20;

#[derive(Default)]
pub struct Caller {
    /// These may come to hold themselves, or each other in a chain too long to be dropped by recursion.
    changed: Vec<SharedDict>,
    stored: usize,
}

impl Caller {
    pub fn call(&mut self, name: &str, function: Function, arguments: &[Value]) -> Result<Value> {
        let mut bounded = || {
            if SHALLOW.contains(&name) {
                return function(arguments);
            }
            if name == "set" {
                self.note_change(arguments)?;
                return function(arguments);
            }
            weigh(arguments)?;
            if MERGES.contains(&name) {
                self.note_change(arguments)?;
            }
            let result = function(arguments)?;
            weigh(slice::from_ref(&result)).map(|_| result)
        };
        bounded().with_context(|| format!("`{name}`"))
    }

    fn note_change(&mut self, arguments: &[Value]) -> Result<()> {
        if let [Value::Map(map), added @ ..] = arguments {
            self.changed.push(map.clone());
            self.stored += weigh(added)? + size_of::<Value>();
        }
        ensure!(
            self.stored <= MOST_STORED,
            "more than {} MiB are put into maps",
            MOST_STORED >> 20
        );
        Ok(())
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        for map in &self.changed {
            map.take();
        }
    }
}
