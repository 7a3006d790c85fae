//! Label selectors.

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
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
        let selector = Option::<LabelSelector>::deserialize(selector)
            .ok()
            .context("a selector's keys and values must be strings")?
            .unwrap_or_default();
        let mut requirements = Vec::new();
        for (key, value) in selector.match_labels.unwrap_or_default() {
            requirements.push((key, Test::In(vec![value])));
        }
        for expression in selector.match_expressions.unwrap_or_default() {
            ensure!(!expression.key.is_empty(), "a label's key is missing");
            let values = expression.values.unwrap_or_default();
            let test = match expression.operator.as_str() {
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
            requirements.push((expression.key, test));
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{jumble, seeded};

    #[test]
    fn selectors_match_as_kubectl_matches() {
        let object =
            json!({"metadata": {"labels": {"app": "web", "n": "5", "empty": "", "a.io/in": "x"}}});
        let matches = |text| Selector::parse(text).unwrap().matches(&object);
        for text in [
            "",
            "app",
            "!db",
            " app = web , n>4,n<6",
            "app==web",
            "db!=x",
            "empty=",
            "empty in ()",
            "a.io/in in(x,y),db notin (a)",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in [
            "db",
            "!app",
            "app=db",
            "app!=web",
            "db=",
            "n>5",
            "app>1",
            "app in (a, b)",
            "app notin (web)",
        ] {
            assert!(!matches(text), "{text}");
        }
        for text in [
            ",", "a,", "=a", "a b", "a=b=c", "a in b", "a in (b", "!a=b", "a>x", "a>-1", "-a",
            "A/b", "a/b/c", "a=é",
        ] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_label_selector_means_what_its_text_form_means() {
        let expression =
            |operator, values: &[&str]| json!({"key": "b", "operator": operator, "values": values});
        let expressions = [
            ("In", &["1", "2"][..]),
            ("NotIn", &["3"]),
            ("Exists", &[]),
            ("DoesNotExist", &[]),
        ];
        let selector = json!({"matchLabels": {"a": "x"}, "matchExpressions": expressions.map(|(op, of)| expression(op, of))});
        assert_eq!(
            Selector::from_label_selector(&selector).unwrap(),
            Selector::parse("a=x,b in (1,2),b!=3,b,!b").unwrap()
        );
        assert!(
            Selector::from_label_selector(&json!({"matchExpressions": [expression("in", &[])]}))
                .is_err()
        );
    }

    const PIECES: [&str; 14] = [
        "a", "b", "1", "=", "!=", "!", " in ", "(", ")", ",", " ", ">", "/", "é",
    ];

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn a_further_requirement_only_narrows_a_selector(text in jumble(&PIECES, 1..=6)) {
            let object = json!({"metadata": {"labels": {"a": "1"}}});
            if let Ok(selector) = Selector::parse(&text) && !text.trim().is_empty() {
                let with = |more| Selector::parse(&format!("{text},{more}")).unwrap().matches(&object);
                prop_assert_eq!((with("a"), with("!a")), (selector.matches(&object), false));
            }
        }
    }
}
