//! A file's text to its documents, cut where kubectl cuts it.

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::limits::{Budget, VALUE_COST};
use super::variables::Placeholders;
use super::{Object, Origin, json, yaml};
use crate::console;

#[derive(Default)]
pub(super) struct Document {
    pub value: Value,
    pub line: usize,
    /// Where each of the top-level `items` starts.
    pub item_lines: Vec<usize>,
}

/// What is wrong at a line of the file. The cause never quotes the text, which may be a Secret.
pub(super) struct Problem {
    pub line: usize,
    pub cause: anyhow::Error,
}

impl Problem {
    pub fn in_file(self, name: &str) -> anyhow::Error {
        anyhow!("{name}:{}: {:#}", self.line, self.cause)
    }
}

/// Every document of a YAML or JSON text that is not empty, whatever it holds.
pub fn parse_documents(text: &str, name: &str) -> Result<Vec<Object>> {
    let origin = Origin::generated(name);
    let documents = read(text, name, &Placeholders::default(), &mut Budget::default())?;
    Ok(documents.into_iter().map(|it| Object::new(it.value, Origin { line: it.line, ..origin.clone() })).collect())
}

/// The only document of a text; null if it has none.
pub fn parse_value(text: &str, name: &str) -> Result<Value> {
    let mut documents = parse_documents(text, name)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => bail!("{}: a second document starts here, but only one is expected", second.origin),
        (first, None) => Ok(first.map_or(Value::Null, |document| document.value)),
    }
}

pub(super) fn read(text: &str, name: &str, placeholders: &Placeholders, budget: &mut Budget) -> Result<Vec<Document>> {
    let (documents, ignored_from) =
        read_quietly(text, placeholders, budget).map_err(|problem| problem.in_file(name))?;
    if let [line, others @ ..] = ignored_from.as_slice() {
        let more = if others.is_empty() { String::new() } else { format!(" ({} more below)", others.len()) };
        let hint = match text.contains("\r---") {
            true => "end lines with LF or CRLF, not with CR alone",
            false => "start each document with a `---` line",
        };
        console::warn(format_args!(
            "{name}:{line}: the document has ended, so what follows is ignored up to the next `---`, as in kubectl{more}\n\
             hint: {hint}"
        ));
    }
    Ok(documents)
}

/// The documents, and each line where text starts that kubectl ignores.
pub(super) fn read_quietly(
    text: &str,
    placeholders: &Placeholders,
    budget: &mut Budget,
) -> Result<(Vec<Document>, Vec<usize>), Problem> {
    let rest = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let mut stream = Stream { rest, line: 1, placeholders, budget, documents: Vec::new(), ignored_from: Vec::new() };
    stream.read_json()?;
    stream.read_yaml()?;
    Ok((stream.documents, stream.ignored_from))
}

struct Stream<'a> {
    rest: &'a str,
    /// The line where `rest` starts.
    line: usize,
    placeholders: &'a Placeholders<'a>,
    budget: &'a mut Budget,
    documents: Vec<Document>,
    ignored_from: Vec<usize>,
}

impl<'a> Stream<'a> {
    fn advance(&mut self, bytes: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.line += passed.matches('\n').count();
        self.rest = rest;
        passed
    }

    fn keep(&mut self, document: Document) -> Result<(), Problem> {
        let line = document.line;
        // Empty documents count too, which bounds the time that a file of separators takes.
        self.budget.allocate(16 * VALUE_COST).map_err(|cause| Problem { line: line.max(1), cause })?;
        if !document.value.is_null() {
            self.documents.push(document);
        }
        Ok(())
    }

    /// A text that starts with `{` is JSON. It may turn out to be YAML until two documents have been read.
    fn read_json(&mut self) -> Result<(), Problem> {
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
            let mut document = json::parse(self.advance(length.saturating_sub(blanks)), line, self.budget)?;
            self.placeholders.fill_json(&mut document.value, self.budget).map_err(|cause| Problem { line, cause })?;
            self.keep(document)?;
        }
        self.rest = "";
        Ok(())
    }

    fn read_yaml(&mut self) -> Result<(), Problem> {
        while !self.rest.is_empty() {
            self.skip_separator()?;
            let first_line = self.line;
            let length = match self.rest.starts_with("---") {
                true => 0,
                false => self.rest.find("\n---").map_or(self.rest.len(), |offset| offset + 1),
            };
            let text = self.advance(length);
            let yaml::Parsed { document, ignored_from } =
                yaml::parse(text, first_line, self.placeholders, self.budget)?;
            self.ignored_from.extend(ignored_from);
            self.keep(Document { line: document.line.max(first_line), ..document })?;
        }
        Ok(())
    }

    fn skip_separator(&mut self) -> Result<(), Problem> {
        let line = self.rest.split_inclusive('\n').next().unwrap_or_default();
        let Some(after) = line.strip_prefix("---").map(str::trim) else { return Ok(()) };
        if !after.is_empty() && !after.starts_with('#') {
            let cause = anyhow!(
                "only a comment may follow `---` on its line\nhint: move the rest to the next line, or indent the line if it is part of a value"
            );
            return Err(Problem { line: self.line, cause });
        }
        self.advance(line.len());
        Ok(())
    }
}
