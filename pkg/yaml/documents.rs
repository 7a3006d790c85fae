//! A file's text to its documents.

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::encoding::{BAD_BYTE, bad_byte};
use super::error::{LineError, YamlError};
use super::limits::{Budget, VALUE_COST};
use super::parsed::ParsedDocument;
use super::variables::Placeholders;
use super::{events, json};
use crate::error::Problem;
use crate::object::{Object, Origin};

/// Every document of a YAML or JSON text that is not empty, whatever it holds.
pub fn parse_documents(text: &str, name: &str) -> Result<Vec<Object>> {
    let origin = Origin::generated(name);
    let documents = read(text, name, &Placeholders::default(), &mut Budget::default())?;
    Ok(documents
        .into_iter()
        .map(|it| {
            Object::new(
                it.value,
                Origin {
                    line: it.line,
                    ..origin.clone()
                },
            )
        })
        .collect())
}

/// The only document of a text; null if it has none.
pub fn parse_value(text: &str, name: &str) -> Result<Value> {
    let mut documents = parse_documents(text, name)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => bail!(
            "{}: a second document starts here, but only one is expected",
            second.origin
        ),
        (first, None) => Ok(first.map_or(Value::Null, |document| document.value)),
    }
}

pub(super) fn read(
    text: &str,
    name: &str,
    placeholders: &Placeholders,
    budget: &mut Budget,
) -> Result<Vec<ParsedDocument>, YamlError> {
    let rest = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let mut stream = Stream {
        rest,
        line: 1,
        placeholders,
        budget,
        documents: Vec::new(),
    };
    stream.read().map_err(|problem| problem.in_file(name))?;
    Ok(stream.documents)
}

/// The `---` or `...` that `line` starts with. To kubectl, any line that starts with `---` is meant as a separator.
fn marker(line: &str) -> Option<&'static str> {
    if line.starts_with("---") {
        return Some("---");
    }
    let after = line.strip_prefix("...")?;
    after
        .chars()
        .next()
        .is_none_or(char::is_whitespace)
        .then_some("...")
}

/// Whether `text` only introduces the next document, as `%YAML 1.1` does.
fn is_directives(text: &str) -> bool {
    let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    text.lines()
        .all(|line| line.starts_with("%YAML ") || is_blank(line))
}

struct Stream<'a> {
    rest: &'a str,
    /// The line where `rest` starts.
    line: usize,
    placeholders: &'a Placeholders<'a>,
    budget: &'a mut Budget,
    documents: Vec<ParsedDocument>,
}

impl<'a> Stream<'a> {
    fn read(&mut self) -> Result<(), LineError> {
        // The parser would take it for the end of the text.
        if let Some(offset) = self.rest.find('\0') {
            let cause = anyhow!(Problem::new("a NUL byte, which is not text").hint(
                "unpack an archive, and save UTF-32, or UTF-16 without a byte order mark, as UTF-8"
            ));
            return Err(LineError::at(self.rest, self.line, offset, cause));
        }
        self.read_json()?;
        self.read_yaml()
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.line += passed.matches('\n').count();
        self.rest = rest;
        passed
    }

    fn keep(&mut self, document: ParsedDocument) -> Result<(), LineError> {
        let line = document.line;
        // Empty documents count too, which bounds the time that a file of separators takes.
        self.budget
            .allocate(16 * VALUE_COST)
            .map_err(|cause| LineError {
                line: line.max(1),
                cause,
            })?;
        if !document.value.is_null() {
            self.documents.push(document);
        }
        Ok(())
    }

    /// A text that starts with `{` is JSON. It may turn out to be YAML until two documents have been read.
    fn read_json(&mut self) -> Result<(), LineError> {
        if !self.rest.trim_ascii_start().starts_with('{') {
            return Ok(());
        }
        while !self.rest.trim_ascii_start().is_empty() {
            let length = match json::first_value(self.rest, self.line) {
                Ok(value) => value.len(),
                Err(problem) if self.documents.len() > 1 => return Err(problem),
                Err(_) => return Ok(()),
            };
            let blanks = self.rest.len() - self.rest.trim_ascii_start().len();
            self.advance(blanks);
            let line = self.line;
            let text = self.advance(length.saturating_sub(blanks));
            if let Some(offset) = text.find(BAD_BYTE) {
                return Err(LineError::at(text, line, offset, bad_byte()));
            }
            let mut document = json::parse(text, line, self.budget)?;
            self.placeholders
                .fill_json(&mut document.value, 0, self.budget)
                .map_err(|cause| LineError { line, cause })?;
            self.keep(document)?;
        }
        self.rest = "";
        Ok(())
    }

    fn read_yaml(&mut self) -> Result<(), LineError> {
        while !self.rest.is_empty() {
            self.skip_separator()?;
            let first_line = self.line;
            let lines = self
                .rest
                .split_inclusive('\n')
                .take_while(|line| marker(line).is_none());
            let text = self.advance(lines.map(str::len).sum());
            let document = match is_directives(text) {
                true => ParsedDocument::default(),
                false => events::parse(text, first_line, self.placeholders, self.budget)?,
            };
            self.keep(ParsedDocument {
                line: document.line.max(first_line),
                ..document
            })?;
        }
        Ok(())
    }

    fn skip_separator(&mut self) -> Result<(), LineError> {
        let line = self.rest.split_inclusive('\n').next().unwrap_or_default();
        let Some(marker) = marker(line) else {
            return Ok(());
        };
        let after = line[marker.len()..].trim();
        if !after.is_empty() && !after.starts_with('#') {
            let cause = anyhow!(
                Problem::new(format!("only a comment may follow `{marker}` on its line")).hint(
                    "move the rest to the next line, or indent the line if it is part of a value"
                )
            );
            return Err(LineError {
                line: self.line,
                cause,
            });
        }
        self.advance(line.len());
        Ok(())
    }
}
