//! Reports every missing variable of a step at once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;

use crate::error::Problem;

/// The names that have no value, by the file that needs them.
#[derive(Debug, Default, thiserror::Error)]
pub struct MissingVariables(pub BTreeMap<String, BTreeSet<String>>);

impl fmt::Display for MissingVariables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut message = String::from("some variables have no value");
        for (source, names) in &self.0 {
            let names: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
            message += &format!("\n  {source} needs {}", names.join(", "));
        }
        let hint = "set them under `variables`, in the environment or in `clusterctlConfig`";
        Problem::new(message).hint(hint).fmt(f)
    }
}

impl MissingVariables {
    /// Keeps the names if `result` failed for want of variables, so that rendering can go on to the next file.
    pub fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                for (source, names) in error.downcast::<Self>()?.0 {
                    self.0.entry(source).or_default().extend(names);
                }
                Ok(None)
            }
        }
    }

    /// Fails with everything that was noted.
    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(self.into())
        }
    }
}
