//! What is wrong with a text, and where.

use std::fmt;

use crate::error::Problem;
use crate::object::Origin;

/// With `?` it becomes a [`Problem`] that leads with the file and the line.
#[derive(Debug)]
pub struct YamlError {
    pub origin: Origin,
    pub problem: Problem,
}

impl YamlError {
    pub(super) fn new(origin: &Origin, cause: impl Into<anyhow::Error>) -> Self {
        Self {
            origin: origin.clone(),
            problem: Problem::of(&cause.into()),
        }
    }
}

impl fmt::Display for YamlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.problem)
    }
}

impl From<YamlError> for anyhow::Error {
    fn from(error: YamlError) -> Self {
        error.problem.within(error.origin).into()
    }
}

/// What is wrong at a line of the file. The cause never quotes the text, which may be a Secret.
pub(super) struct LineError {
    pub line: usize,
    pub cause: anyhow::Error,
}

impl LineError {
    /// At the line of `offset` in `text`, which starts at `first_line`.
    pub fn at(text: &str, first_line: usize, offset: usize, cause: anyhow::Error) -> Self {
        Self {
            line: first_line
                + text
                    .bytes()
                    .take(offset)
                    .filter(|byte| *byte == b'\n')
                    .count(),
            cause,
        }
    }

    pub fn in_file(self, name: &str) -> YamlError {
        let origin = Origin {
            source: name.into(),
            line: self.line,
        };
        YamlError::new(&origin, self.cause)
    }
}
