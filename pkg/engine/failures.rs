//! Objects that failed, gathered to be reported together.

use std::fmt;

use super::item::Item;
use crate::error::Problem;
use crate::object::{ObjectId, Origin};
use crate::words::counted;

#[derive(Debug, Default, thiserror::Error)]
pub struct Failures {
    /// Follows the count, as in "2 objects `could not be applied`".
    what: &'static str,
    problems: Vec<Problem>,
}

impl Failures {
    pub fn add(&mut self, item: &Item, problem: impl Into<Problem>) {
        self.add_at(&item.object.origin, &item.handle.id, problem);
    }

    pub fn add_at(&mut self, origin: &Origin, id: &ObjectId, problem: impl Into<Problem>) {
        let mut problem = problem.into().within(id.qualified());
        if !origin.source.is_empty() {
            problem = problem.within(origin);
        }
        self.problems.push(problem);
    }

    pub fn is_empty(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn into_result(self, what: &'static str) -> anyhow::Result<()> {
        if self.is_empty() {
            Ok(())
        } else {
            Err(Self { what, ..self }.into())
        }
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}:",
            counted(self.problems.len(), "object"),
            self.what
        )?;
        for problem in &self.problems {
            write!(f, "\n  {}", problem.to_string().replace('\n', "\n    "))?;
        }
        Ok(())
    }
}
