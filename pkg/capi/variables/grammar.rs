//! Parses clusterctl's `${…}` references.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use regex::Regex;

use crate::error::Problem;
use crate::yaml::limits::REFERENCES;

const DEEPEST_NESTING: usize = 32;

#[derive(Debug)]
pub enum Part {
    Text(String),
    Reference(Substitution),
}

#[derive(Debug)]
pub struct Substitution {
    pub name: String,
    pub operator: Operator,
    pub arguments: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    /// The value, or the arguments when it is empty.
    Default,
    Length,
    Case {
        upper: bool,
        all: bool,
    },
    Substring,
    Strip {
        suffix: bool,
        longest: bool,
    },
    Replace(Occurrence),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occurrence {
    First,
    All,
    Prefix,
    Suffix,
}

/// The parts of `text`, each with the line that it starts on.
pub fn parse(source: &str, text: &str) -> Result<Vec<(usize, Part)>> {
    ensure!(
        text.matches("${").count() <= REFERENCES,
        Problem::new(format!(
            "`{source}` has more than the limit of {REFERENCES} variable references"
        ))
        .hint("check that it is the right file")
    );
    let text = without_padding(text);
    let mut parser = Parser {
        rest: &text,
        depth: 0,
    };
    let mut parts = Vec::new();
    let mut line = 1;
    while !parser.rest.is_empty() {
        let before = parser.rest;
        let part = parser.part(&[], &["$$"]).map_err(|problem| {
            anyhow!(
                Problem::new(format!(
                    "{source}:{line}: cannot read the variable reference: {problem}"
                ))
                .hint("write `${NAME}` or `${NAME:=default}`, and `$${` for a literal `${`")
            )
        })?;
        parts.push((line, part));
        line += before
            .bytes()
            .take(before.len() - parser.rest.len())
            .filter(|byte| *byte == b'\n')
            .count();
    }
    Ok(parts)
}

/// `${ NAME }` is `${NAME}`, even where it is escaped.
fn without_padding(text: &str) -> Cow<'_, str> {
    static PADDED: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\$\{[ \t\n\f\r]*([A-Za-z0-9_$]+)[ \t\n\f\r]*\}").ok());
    PADDED
        .as_ref()
        .map_or(text.into(), |padded| padded.replace_all(text, "$${${1}}"))
}

type Parsed<T> = Result<T, &'static str>;

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// One reference, or text up to the next reference or one of `ends`. An escape stands for its last character.
    fn part(&mut self, ends: &[char], escapes: &[&str]) -> Parsed<Part> {
        if self.eat("${") {
            return self.reference().map(Part::Reference);
        }
        let mut text = String::new();
        loop {
            // Outside braces only `$` matters, and one character is quickly found in megabytes.
            let end = match ends {
                [] => self.rest.find('$'),
                _ => self
                    .rest
                    .find(|c| c == '$' || c == '\\' || ends.contains(&c)),
            };
            let (plain, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            text.push_str(plain);
            self.rest = rest;
            if let Some(escape) = escapes.iter().find(|escape| self.eat(escape)) {
                text.extend(escape.chars().last());
            } else if self.rest.starts_with("${") {
                break;
            } else if let Some(plain) = ["$", "\\"].into_iter().find(|plain| self.eat(plain)) {
                text.push_str(plain);
            } else {
                break;
            }
        }
        match (text.is_empty(), self.rest.is_empty()) {
            (true, true) => Err("its closing `}` is missing"),
            (true, false) => Err("its operator lacks an argument"),
            (false, _) => Ok(Part::Text(text)),
        }
    }

    fn reference(&mut self) -> Parsed<Substitution> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING {
            return Err("it is nested more than 32 deep");
        }
        let length = self.eat("#");
        let name = self
            .take_while(|c| c.is_alphanumeric() || c == '_')
            .to_owned();
        if name.is_empty() {
            return Err("it has no name");
        }
        let (operator, arguments) = if length {
            (Operator::Length, Vec::new())
        } else {
            self.operation()?
        };
        if !self.eat("}") {
            return Err("it has an unknown operator, or its closing `}` is missing");
        }
        self.depth -= 1;
        Ok(Substitution {
            name,
            operator,
            arguments,
        })
    }

    fn operation(&mut self) -> Parsed<(Operator, Vec<Part>)> {
        let mut arguments = Vec::new();
        let operator = if [":=", ":-", ":?", ":+", "="]
            .into_iter()
            .any(|sign| self.eat(sign))
        {
            while !self.rest.starts_with('}') {
                arguments.push(self.part(&['}'], &[])?);
            }
            Operator::Default
        } else if self.eat(":") {
            arguments.push(self.part(&[':', '}'], &[])?);
            if !self.take_while(|c| c == ':').is_empty() {
                arguments.push(self.part(&['}'], &[])?);
            }
            Operator::Substring
        } else if let Some(sign) = ["##", "#", "%%", "%"]
            .into_iter()
            .find(|sign| self.eat(sign))
        {
            arguments.push(self.part(&['}'], &[])?);
            Operator::Strip {
                suffix: sign.starts_with('%'),
                longest: sign.len() == 2,
            }
        } else if self.eat("/") {
            return self.replacement();
        } else {
            match ["^^", ",,", "^,", ",^", "^", ","]
                .into_iter()
                .find(|sign| self.eat(sign))
            {
                None | Some("^," | ",^") => Operator::Default,
                Some(sign) => Operator::Case {
                    upper: sign.starts_with('^'),
                    all: sign.len() == 2,
                },
            }
        };
        Ok((operator, arguments))
    }

    fn replacement(&mut self) -> Parsed<(Operator, Vec<Part>)> {
        const ESCAPES: &[&str] = &["$$", "\\/", "\\\\"];
        let occurrence = [
            ("/", Occurrence::All),
            ("#", Occurrence::Prefix),
            ("%", Occurrence::Suffix),
        ]
        .into_iter()
        .find_map(|(sign, occurrence)| self.eat(sign).then_some(occurrence))
        .unwrap_or(Occurrence::First);
        let mut arguments = vec![self.part(&['/'], ESCAPES)?];
        if self.take_while(|c| c == '/').is_empty() {
            return Err("its replacement lacks the second `/`");
        }
        if !self.rest.starts_with('}') {
            arguments.push(self.part(&['}'], ESCAPES)?);
        }
        Ok((Operator::Replace(occurrence), arguments))
    }
}
