//! A text with variables, and the objects that it becomes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Error, Result, anyhow};

use super::grammar::{self, Operator, Part, Substitution};
use super::operators::{self, LONGEST_RESULT, TOO_LONG};
use super::{MissingVariables, Values, Variables, sensitive};
use crate::error::Problem;
use crate::object::{Fields, Object};
use crate::yaml::{self, YamlError};

/// Stands for a value that is unknown or must not be shown.
const PLACEHOLDER: &str = "placeholder";

/// A variable that a text takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    /// As in clusterctl, a variable is optional when its first use has an operator with an argument. The default is
    /// empty where that operator gives none, and for a variable that only appears inside another's reference.
    pub default: Option<String>,
}

#[derive(Default)]
pub struct Rendered {
    pub objects: Vec<Object>,
    /// The values that went into the objects, to store for the next run. A text's own defaults are not among them.
    pub used: Values,
}

pub struct Text {
    source: String,
    parts: Vec<(usize, Part)>,
}

struct Expansion {
    text: String,
    /// One for each part that has line breaks.
    stretches: Vec<Stretch>,
}

/// The lines that start inside one part.
struct Stretch {
    /// Where the part starts in the expansion, and in the source.
    line: usize,
    source_line: usize,
    /// All the lines of a value come from the one line of its reference.
    is_value: bool,
}

impl Expansion {
    fn source_line(&self, line: usize) -> usize {
        let earlier = &self.stretches[..self
            .stretches
            .partition_point(|stretch| stretch.line < line)];
        earlier.last().map_or(1, |stretch| {
            stretch.source_line
                + if stretch.is_value {
                    0
                } else {
                    line - stretch.line
                }
        })
    }
}

type ValueOf<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

impl Text {
    pub fn parse(source: &str, text: &str) -> Result<Self> {
        Ok(Self {
            source: source.into(),
            parts: grammar::parse(source, text)?,
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Sorted by name.
    pub fn variables(&self) -> Vec<Variable> {
        let mut defaults = BTreeMap::new();
        for (_, reference) in self.references() {
            defaults
                .entry(&*reference.name)
                .or_insert_with(|| default_of(reference));
        }
        for name in self
            .references()
            .flat_map(|(_, reference)| names_in(reference))
        {
            defaults.entry(name).or_insert_with(|| Some(String::new()));
        }
        defaults
            .into_iter()
            .map(|(name, default)| Variable {
                name: name.into(),
                default,
            })
            .collect()
    }

    /// Fails with [`MissingVariables`] when a variable has neither a value nor a default.
    pub fn substitute(&self, variables: &Variables) -> Result<String> {
        self.require(variables)?;
        Ok(self.expand(&|name| variables.get(name))?.text)
    }

    /// As `substitute`, read as objects that know their lines in the source. No error holds a value.
    pub fn render(&self, variables: &Variables) -> Result<Rendered> {
        self.variables()
            .into_iter()
            .for_each(|variable| variables.note_use(variable.name, &self.source));
        self.require(variables)?;
        let expansion = self.expand(&|name| variables.get(name))?;
        let mut objects = yaml::parse_objects(&expansion.text, &self.source)
            .map_err(|error| self.explain(&error, &expansion, variables))?;
        objects
            .iter_mut()
            .for_each(|object| object.origin.line = expansion.source_line(object.origin.line));
        self.learn_secrets(&objects, variables);
        let value_of = |Variable { name, .. }| {
            variables
                .get(&name)
                .map(|value| (name.clone(), value.into()))
        };
        Ok(Rendered {
            objects,
            used: self.variables().into_iter().filter_map(value_of).collect(),
        })
    }

    /// The objects as far as they can be told while variables are missing: to look at, never to apply.
    pub fn sketch(&self, variables: &Variables) -> Vec<Object> {
        let missing = self.missing(variables);
        self.expand(&|name| {
            variables
                .get(name)
                .or(missing.contains(name).then_some(PLACEHOLDER))
        })
        .and_then(|expansion| yaml::parse_documents(&expansion.text, &self.source))
        .unwrap_or_default()
    }

    /// Has the sensitive values that went into `objects` masked, and the stored ones that they replace.
    fn learn_secrets(&self, objects: &[Object], variables: &Variables) {
        for (line, reference) in self.references() {
            let begun = &objects[..objects.partition_point(|object| object.origin.line <= line)];
            let is_in_a_secret = begun.last().is_some_and(|object| object.is_secret());
            for name in names_in(reference) {
                for value in [variables.get(name), variables.stored(name)]
                    .into_iter()
                    .flatten()
                {
                    sensitive::learn(name, value, is_in_a_secret);
                }
            }
        }
    }

    fn references(&self) -> impl Iterator<Item = (usize, &Substitution)> {
        self.parts.iter().filter_map(|(line, part)| match part {
            Part::Reference(reference) => Some((*line, reference)),
            Part::Text(_) => None,
        })
    }

    fn missing(&self, variables: &Variables) -> BTreeSet<String> {
        let required = self
            .variables()
            .into_iter()
            .filter(|variable| variable.default.is_none());
        required
            .map(|variable| variable.name)
            .filter(|name| variables.get(name).is_none())
            .collect()
    }

    fn require(&self, variables: &Variables) -> Result<()> {
        let missing = self.missing(variables);
        if missing.is_empty() {
            Ok(())
        } else {
            Err(MissingVariables([(self.source.clone(), missing)].into()).into())
        }
    }

    fn expand(&self, lookup: &ValueOf) -> Result<Expansion> {
        let mut expansion = Expansion {
            text: String::new(),
            stretches: Vec::new(),
        };
        let mut reached = 1;
        for (line, part) in &self.parts {
            let text = evaluate(
                part,
                lookup,
                LONGEST_RESULT.saturating_sub(expansion.text.len()),
            )
            .map_err(|problem| {
                anyhow!(
                    "{}:{line}: cannot substitute variables: {problem}",
                    self.source
                )
            })?;
            let breaks = text.bytes().filter(|byte| *byte == b'\n').count();
            if breaks > 0 {
                let is_value = matches!(part, Part::Reference(_));
                expansion.stretches.push(Stretch {
                    line: reached,
                    source_line: *line,
                    is_value,
                });
                reached += breaks;
            }
            expansion.text += &text;
        }
        Ok(expansion)
    }

    /// The parser's words may quote part of a value, so they are only taken from a text that has placeholders.
    fn explain(&self, error: &YamlError, expansion: &Expansion, variables: &Variables) -> Error {
        let source = &self.source;
        let line = expansion.source_line(error.origin.line);
        let masked = |name: &str| {
            variables
                .get(name)
                .map(|value| if value.is_empty() { "" } else { PLACEHOLDER })
        };
        if let Ok(masked) = self.expand(&masked)
            && let Err(own_fault) = yaml::parse_objects(&masked.text, source)
            && masked.source_line(own_fault.origin.line) == line
        {
            return own_fault
                .problem
                .within(format_args!("{source}:{line}"))
                .into();
        }
        // A syntax error is noticed at or after its cause, and a wrong type is reported where its object starts.
        let mut near: Vec<_> = self.references().collect();
        near.sort_by_key(|(at, _)| at.abs_diff(line));
        let names = near.iter().flat_map(|(_, reference)| names_in(reference));
        let suspects: BTreeSet<_> = names
            .filter(|name| variables.get(name).is_some())
            .take(4)
            .collect();
        anyhow!(
            Problem::new(format!(
                "{source}:{line}: a variable's value makes this an invalid manifest"
            ))
            .hint(format!(
                "values go in as they are, so one may need quotes; the nearest variables are `{}`",
                Vec::from_iter(suspects).join("`, `")
            ))
        )
    }
}

fn evaluate(part: &Part, lookup: &ValueOf, room: usize) -> Result<String, &'static str> {
    let text = match part {
        Part::Text(text) => text.clone(),
        Part::Reference(Substitution {
            name,
            operator,
            arguments,
        }) => {
            let mut left = room;
            let arguments = arguments
                .iter()
                .map(|part| evaluate(part, lookup, left).inspect(|text| left -= text.len()));
            let arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
            operators::apply(*operator, lookup(name).unwrap_or_default(), &arguments)?
        }
    };
    if text.len() > room {
        Err(TOO_LONG)
    } else {
        Ok(text)
    }
}

fn default_of(reference: &Substitution) -> Option<String> {
    let spelled = reference.arguments.iter().map(|argument| match argument {
        Part::Text(text) => text.clone(),
        Part::Reference(inner) => format!("${{{}}}", inner.name),
    });
    let is_default = reference.operator == Operator::Default;
    (!reference.arguments.is_empty()).then(|| {
        if is_default {
            spelled.collect()
        } else {
            String::new()
        }
    })
}

fn names_in(reference: &Substitution) -> Vec<&str> {
    let mut names = vec![reference.name.as_str()];
    for argument in &reference.arguments {
        if let Part::Reference(inner) = argument {
            names.extend(names_in(inner));
        }
    }
    names
}
