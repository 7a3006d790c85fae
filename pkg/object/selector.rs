//! Label selectors.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::Fields;
use crate::error::Problem;

/// Requirements that must all hold. With none, it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(Vec<(String, Test)>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    /// The grammar of `kubectl -l`.
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let requirements = text.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        requirements
            .map(requirement)
            .collect::<Result<_>>()
            .map(Self)
            .map_err(|cause| {
                anyhow!(
                    Problem::new(format!("`{text}` is not a label selector: {cause}"))
                        .hint("write it like `app=web,tier in (a,b),!canary`")
                )
            })
    }

    /// `matchLabels` and `matchExpressions`. Null, like `{}`, matches everything.
    pub fn from_label_selector(selector: &Value) -> Result<Self> {
        let text = |value: &Value| {
            value
                .as_str()
                .map(str::to_owned)
                .context("a selector's keys and values must be strings")
        };
        let mut requirements = Vec::new();
        for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
            requirements.push((key.clone(), Test::In(vec![text(value)?])));
        }
        for expression in selector.items("/matchExpressions") {
            let values = expression
                .items("/values")
                .iter()
                .map(text)
                .collect::<Result<_>>()?;
            let test = match expression.text("/operator") {
                "In" => Test::In(values),
                "NotIn" => Test::NotIn(values),
                "Exists" => Test::Exists,
                "DoesNotExist" => Test::Absent,
                other => {
                    bail!(
                        Problem::new(format!("`{other}` is not a selector's operator"))
                            .hint("use `In`, `NotIn`, `Exists` or `DoesNotExist`")
                    )
                }
            };
            requirements.push((text(&expression["key"])?, test));
        }
        Ok(Self(requirements))
    }

    /// Whether the `metadata.labels` of `object` meet every requirement.
    pub fn matches(&self, object: &Value) -> bool {
        self.0.iter().all(|(key, test)| {
            let label = object.label(key);
            let among =
                |values: &[String]| values.iter().any(|value| Some(value.as_str()) == label);
            let number = || label.and_then(|label| label.parse::<i64>().ok());
            match test {
                Test::Exists => label.is_some(),
                Test::Absent => label.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

fn requirement(text: &str) -> Result<(String, Test)> {
    let text = text.trim_ascii();
    if let Some(name) = text.strip_prefix('!') {
        return Ok((key(name.trim_ascii())?, Test::Absent));
    }
    let (name, rest) = text.split_at(
        text.find(|c: char| c.is_ascii_whitespace() || "=!<>(".contains(c))
            .unwrap_or(text.len()),
    );
    let (name, rest) = (key(name)?, rest.trim_ascii());
    let operation = ["==", "=", "!=", ">", "<", "in", "notin"]
        .into_iter()
        .find_map(|it| Some((it, rest.strip_prefix(it)?)));
    let bound = |text| {
        value(text)?
            .parse()
            .ok()
            .context("`<` and `>` take a whole number")
    };
    let test = match operation {
        None if rest.is_empty() => Test::Exists,
        None => bail!("`{name}` must be followed by `=`, `!=`, `in`, `notin`, `<`, `>` or a comma"),
        Some(("in", operand)) => Test::In(set(operand)?),
        Some(("notin", operand)) => Test::NotIn(set(operand)?),
        Some((">", operand)) => Test::Above(bound(operand)?),
        Some(("<", operand)) => Test::Below(bound(operand)?),
        Some(("!=", operand)) => Test::NotIn(vec![value(operand)?]),
        Some((_, operand)) => Test::In(vec![value(operand)?]),
    };
    Ok((name, test))
}

fn set(text: &str) -> Result<Vec<String>> {
    let inside = text
        .trim_ascii()
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    inside
        .context("`in` and `notin` take values in parentheses")?
        .split(',')
        .map(value)
        .collect()
}

fn key(text: &str) -> Result<String> {
    let is_domain = |prefix: &str| {
        prefix.len() <= 253
            && !prefix.contains(|c: char| c.is_ascii_uppercase())
            && prefix.split('.').all(|part| is_word(part, "-"))
    };
    let valid = text.split_once('/').map_or_else(
        || is_name(text),
        |(prefix, name)| is_domain(prefix) && is_name(name),
    );
    ensure!(!text.is_empty(), "a label's key is missing");
    ensure!(valid, "`{text}` cannot be a label's key");
    Ok(text.into())
}

fn value(text: &str) -> Result<String> {
    let text = text.trim_ascii();
    ensure!(
        text.is_empty() || is_name(text),
        "`{text}` cannot be a label's value"
    );
    Ok(text.into())
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

fn is_word(text: &str, inner: &str) -> bool {
    let alphanumeric = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text
            .chars()
            .all(|character| alphanumeric(character) || inner.contains(character))
}
