//! Fits loosely typed input to a schema. Messages name fields and types, never values, which may be secret.

use std::fmt;

use serde_json::{Map, Value};

/// Whether Porter has filled in `${ … }` yet. It has not for `lint`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Templates {
    Rendered,
    Unrendered,
}

pub fn has_template(text: &str) -> bool {
    text.contains("${") || text.contains("{{")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownKey {
    /// The path of the map that holds the key; empty at the top.
    pub parent: String,
    pub key: String,
    pub suggestion: Option<String>,
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown key `{}`", join(&self.parent, &self.key))?;
        self.suggestion
            .as_ref()
            .map_or(Ok(()), |known| write!(f, "; did you mean `{known}`?"))
    }
}

/// The known name that `written` is a near miss of, whatever its case and separators.
pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let written = plain(written);
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&written, &plain(name)), name))
        .filter(|(distance, name)| *distance <= (name.len() / 3).min(2))
        .min()
        .map(|(_, name)| name)
}

#[derive(Default)]
pub struct Fitted {
    /// Null for a value that is unset.
    pub value: Value,
    pub problems: Vec<String>,
    pub unknown: Vec<UnknownKey>,
    pub skipped_template: bool,
}

impl Fitted {
    fn of(value: impl Into<Value>) -> Self {
        Self {
            value: value.into(),
            ..Self::default()
        }
    }

    fn problem(path: &str, complaint: &str) -> Self {
        let subject = if path.is_empty() {
            "the settings".to_owned()
        } else {
            format!("`{path}`")
        };
        Self {
            problems: vec![format!("{subject} {complaint}")],
            ..Self::default()
        }
    }

    /// Takes over what was found in a part, and gives back the part's value.
    fn absorb(&mut self, part: Self) -> Value {
        self.problems.extend(part.problems);
        self.unknown.extend(part.unknown);
        self.skipped_template |= part.skipped_template;
        part.value
    }
}

pub fn fit(schema: &Value, value: &Value, path: &str, templates: Templates) -> Fitted {
    let forms = forms(schema);
    if forms.is_empty() {
        return Fitted::of(value.clone());
    }
    let takes_any_text = forms.iter().any(|(kind, form)| {
        *kind == "string"
            && ["enum", "const", "format"]
                .iter()
                .all(|rule| form.get(rule).is_none())
    });
    match value {
        Value::String(text)
            if templates == Templates::Unrendered && has_template(text) && !takes_any_text =>
        {
            return Fitted {
                skipped_template: true,
                ..Fitted::default()
            };
        }
        Value::String(text) if !text.is_empty() || takes_any_text => {}
        // A list that must not be empty is one where "left out" means "all": an empty parameter must not mean that.
        Value::Null | Value::String(_)
            if forms.iter().any(|(_, form)| form.get("minItems").is_some()) =>
        {
            return Fitted::problem(path, "is empty; name at least one, or leave the field out");
        }
        Value::Null | Value::String(_) => return Fitted::default(),
        _ => {}
    }
    let (native, converted): (Vec<_>, Vec<_>) =
        forms.iter().partition(|(kind, _)| is_of_type(value, kind));
    let best = |forms: Vec<&(&str, &Value)>| {
        let attempts = forms
            .into_iter()
            .filter_map(|(kind, form)| fit_form(kind, form, value, path, templates));
        attempts.min_by_key(|attempt| attempt.problems.len() + attempt.unknown.len())
    };
    best(native).or_else(|| best(converted)).unwrap_or_else(|| {
        let mut expected: Vec<String> = forms
            .iter()
            .flat_map(|(kind, form)| describe(kind, form))
            .collect();
        expected.dedup();
        Fitted::problem(path, &format!("must be {}", expected.join(" or ")))
    })
}

/// The alternatives that a schema allows, each with its one type.
fn forms(schema: &Value) -> Vec<(&str, &Value)> {
    if let Some(branches) = ["anyOf", "oneOf", "allOf"]
        .iter()
        .find_map(|key| schema[key].as_array())
    {
        return branches.iter().flat_map(forms).collect();
    }
    let kinds = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    kinds
        .iter()
        .filter_map(Value::as_str)
        .filter(|kind| *kind != "null")
        .map(|kind| (kind, schema))
        .collect()
}

fn is_of_type(value: &Value, kind: &str) -> bool {
    matches!(
        (value, kind),
        (Value::Bool(_), "boolean")
            | (Value::Number(_), "integer")
            | (Value::String(_), "string")
            | (Value::Array(_), "array")
            | (Value::Object(_), "object")
    )
}

fn choices(form: &Value) -> Vec<&str> {
    form["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(form.get("const"))
        .filter_map(Value::as_str)
        .collect()
}

fn describe(kind: &str, form: &Value) -> Vec<String> {
    let description = match (kind, choices(form)) {
        ("string", choices) if !choices.is_empty() => {
            return choices.iter().map(|word| format!("`{word}`")).collect();
        }
        ("boolean", _) => "`true` or `false`",
        ("integer", _) if form["minimum"] == 0 => "a whole number, 0 or more",
        ("integer", _) => "a whole number",
        ("array", _) => "a list",
        ("object", _) => "a map",
        _ => "text",
    };
    vec![description.to_owned()]
}

/// `None` when the value cannot be of this form at all.
fn fit_form(
    kind: &str,
    form: &Value,
    value: &Value,
    path: &str,
    templates: Templates,
) -> Option<Fitted> {
    let scalar = match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    };
    // A parameter of type `array` or `object` is filled in as JSON.
    let embedded = scalar
        .as_deref()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    match (kind, value) {
        ("boolean", _) => match scalar?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(Fitted::of(true)),
            "false" | "no" | "off" => Some(Fitted::of(false)),
            _ => None,
        },
        ("integer", _) => {
            let number: i64 = scalar?.trim().parse().ok()?;
            form["minimum"]
                .as_i64()
                .is_none_or(|minimum| number >= minimum)
                .then(|| Fitted::of(number))
        }
        ("string", Value::Number(number))
            if number.is_f64() && choices(form).is_empty() && form.get("format").is_none() =>
        {
            Some(Fitted::problem(
                path,
                "was read as a number, which turns 1.30 into 1.3; put it in quotes",
            ))
        }
        ("string", _) => {
            let choices = choices(form);
            scalar
                .filter(|text| choices.is_empty() || choices.contains(&text.as_str()))
                .map(Fitted::of)
        }
        // A form that says nothing of its content takes any, as it is.
        ("array" | "object", _)
            if ["items", "properties", "additionalProperties"]
                .iter()
                .all(|rule| form.get(rule).is_none()) =>
        {
            is_of_type(value, kind).then(|| Fitted::of(value.clone()))
        }
        ("array", Value::Array(items)) => Some(fit_list(form, items, path, templates)),
        ("array", _) => match embedded {
            Some(Value::Array(items)) => Some(fit_list(form, &items, path, templates)),
            _ => scalar.map(|_| fit_list(form, std::slice::from_ref(value), path, templates)),
        },
        ("object", Value::Object(map)) => Some(fit_map(form, map, path, templates)),
        ("object", _) => embedded?
            .as_object()
            .map(|map| fit_map(form, map, path, templates)),
        _ => None,
    }
}

fn fit_list(form: &Value, items: &[Value], path: &str, templates: Templates) -> Fitted {
    let mut fitted = Fitted::default();
    let mut values = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let value = fitted.absorb(fit(
            &form["items"],
            item,
            &format!("{path}[{index}]"),
            templates,
        ));
        values.extend(Some(value).filter(|value| !value.is_null()));
    }
    if values.is_empty()
        && form.get("minItems").is_some()
        && fitted.problems.is_empty()
        && !fitted.skipped_template
    {
        return fit(form, &Value::Null, path, templates);
    }
    Fitted {
        value: values.into(),
        ..fitted
    }
}

fn fit_map(form: &Value, map: &Map<String, Value>, path: &str, templates: Templates) -> Fitted {
    let mut fitted = Fitted::default();
    let mut values = Map::new();
    let any_key =
        Some(&form["additionalProperties"]).filter(|schema| schema.is_object() || **schema == true);
    for (key, item) in map {
        if let Some(schema) = form["properties"].get(key).or(any_key) {
            // An empty parameter arrives as null unless it is in quotes.
            let is_empty_variable = item.is_null() && path.rsplit('.').next() == Some("variables");
            let value = match is_empty_variable {
                true => "".into(),
                false => fitted.absorb(fit(schema, item, &join(path, key), templates)),
            };
            values.extend(Some((key.clone(), value)).filter(|(_, value)| !value.is_null()));
        } else {
            let known = form["properties"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys)
                .map(String::as_str);
            let suggestion = nearest(key, known).map(str::to_owned);
            fitted.unknown.push(UnknownKey {
                parent: path.to_owned(),
                key: key.clone(),
                suggestion,
            });
        }
    }
    for key in form["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
    {
        if map.get(key).is_none_or(Value::is_null) {
            fitted.absorb(Fitted::problem(&join(path, key), "is required"));
        }
    }
    Fitted {
        value: values.into(),
        ..fitted
    }
}

fn join(path: &str, key: &str) -> String {
    if path.is_empty() {
        key.to_owned()
    } else {
        format!("{path}.{key}")
    }
}
