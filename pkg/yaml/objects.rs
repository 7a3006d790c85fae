//! Documents to Kubernetes objects.

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use super::documents;
use super::error::YamlError;
use super::given::GivenVariables;
use super::kustomized::Filler;
use super::limits::Budget;
use super::parsed::ParsedDocument;
use super::variables::{Placeholders, Usage, empty_namespace};
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, Object, Origin};

/// The objects of a YAML or JSON text, as `kubectl -f` reads them. An object may have no name.
pub fn parse_objects(text: &str, name: &str) -> Result<Vec<Object>, YamlError> {
    Reader::new(None).read(text, name)
}

/// Reads the texts of one step, under limits that they share.
pub struct Reader<'a> {
    variables: Option<&'a GivenVariables>,
    budget: Budget,
    /// Empty when there are no variables.
    pub usage: Usage,
}

impl<'a> Reader<'a> {
    pub fn new(variables: Option<&'a GivenVariables>) -> Self {
        Self {
            variables,
            budget: Budget::default(),
            usage: Usage::default(),
        }
    }

    pub fn read(&mut self, text: &str, name: &str) -> Result<Vec<Object>, YamlError> {
        let Some(variables) = self.variables else {
            let objects = self.parse(text, name, &Placeholders::default())?;
            return checked(objects);
        };
        let mut placeholders = Placeholders::new();
        let objects = self.parse(&placeholders.insert(text, variables), name, &placeholders)?;
        check_namespaces(&objects, text, variables)?;
        placeholders.report(name, &mut self.usage);
        checked(objects)
    }

    /// Reads what kustomize printed. Its lines are in no file, so the objects have none.
    pub fn read_kustomized(&mut self, text: &str, name: &str) -> Result<Vec<Object>, YamlError> {
        let mut objects = self.parse(text, name, &Placeholders::default())?;
        objects.iter_mut().for_each(|object| object.origin.line = 0);
        if let Some(variables) = self.variables {
            let mut placeholders = Placeholders::new();
            let mut filler = Filler {
                variables,
                placeholders: &mut placeholders,
                budget: &mut self.budget,
            };
            filler
                .fill(&mut objects)
                .map_err(|cause| YamlError::new(&Origin::generated(name), cause))?;
            check_namespaces(&objects, text, variables)?;
            placeholders.report(name, &mut self.usage);
        }
        checked(objects)
    }

    /// Whether a limit has been passed, so that every further text would be refused.
    pub fn is_spent(&self) -> bool {
        self.budget.is_spent()
    }

    fn parse(
        &mut self,
        text: &str,
        name: &str,
        placeholders: &Placeholders,
    ) -> Result<Vec<Object>, YamlError> {
        let file = Origin::generated(name);
        let mut objects = Vec::new();
        for document in documents::read(text, name, placeholders, &mut self.budget)? {
            for object in flatten(document, &file)? {
                self.budget
                    .count_object()
                    .map_err(|cause| YamlError::new(&object.origin, cause))?;
                objects.push(object);
            }
        }
        Ok(objects)
    }
}

fn checked(mut objects: Vec<Object>) -> Result<Vec<Object>, YamlError> {
    for object in &mut objects {
        check(object).map_err(|cause| YamlError::new(&object.origin, cause))?;
        blank_null_annotations(&mut object.value);
    }
    Ok(objects)
}

/// An object whose namespace a variable leaves empty would go to the default one.
fn check_namespaces(
    objects: &[Object],
    text: &str,
    variables: &GivenVariables,
) -> Result<(), YamlError> {
    if let Some(object) = objects
        .iter()
        .find(|object| object["metadata"]["namespace"] == "")
        && let Some(name) = empty_namespace(text, variables)
    {
        let cause = Problem::new(format!(
            "`metadata.namespace` is empty, since the variable `{name}` is"
        ))
        .hint("give it a value; for the step's namespace, leave the field out");
        return Err(YamlError::new(&object.origin, cause));
    }
    Ok(())
}

/// To kubectl, whatever has `items` is a list.
fn flatten(
    ParsedDocument {
        mut value,
        line,
        item_lines,
    }: ParsedDocument,
    file: &Origin,
) -> Result<Vec<Object>, YamlError> {
    let at = |line| Origin {
        line,
        ..file.clone()
    };
    let items = match value.remove_at(&["items"]) {
        None => return Ok(vec![Object::new(value, at(line))]),
        Some(Value::Null) => Vec::new(),
        Some(Value::Array(items)) => items,
        Some(other) => {
            let cause = anyhow!("`items` must be a list, not {}", type_of(&other));
            return Err(YamlError::new(&at(line), cause));
        }
    };
    if value.kind().is_empty() {
        let cause = Problem::new("the list has no `kind`").hint("add `kind: List`");
        return Err(YamlError::new(&at(line), cause));
    }
    let item_kind = value.kind().strip_suffix("List").unwrap_or(value.kind());
    let lines = item_lines.into_iter().chain(std::iter::repeat(line));
    let object = |(mut item, line): (Value, usize)| {
        if item["items"].is_array() {
            let cause =
                Problem::new("a list inside a list").hint("move its items to the outer list");
            return Err(YamlError::new(&at(line), cause));
        }
        if item.is_object() && item.kind().is_empty() && item.api_version().is_empty() {
            item.map_at(&[]).insert("kind".into(), item_kind.into());
            item.map_at(&[])
                .insert("apiVersion".into(), value.api_version().into());
        }
        Ok(Object::new(item, at(line)))
    };
    items.into_iter().zip(lines).map(object).collect()
}

/// `kubectl apply` sets such an annotation to the empty string, while it drops such a label.
fn blank_null_annotations(object: &mut Value) {
    let annotations = object
        .pointer_mut("/metadata/annotations")
        .and_then(Value::as_object_mut);
    for value in annotations
        .into_iter()
        .flat_map(|map| map.values_mut())
        .filter(|value| value.is_null())
    {
        *value = "".into();
    }
}

fn check(object: &Value) -> Result<()> {
    match object {
        Value::Object(_) => {}
        Value::Array(_) => bail!(
            Problem::new("a list is not a Kubernetes object")
                .hint("put it under the `items` of a `kind: List`")
        ),
        other => bail!(
            Problem::new(format!("{} is not a Kubernetes object", type_of(other)))
                .hint("check that this is a manifest")
        ),
    }
    for field in ["kind", "apiVersion"] {
        check_text(&object[field], field)?;
        ensure!(
            object[field].as_str().is_some_and(|text| !text.is_empty()),
            Problem::new(format!("the object has no `{field}`"))
                .hint("every document needs `apiVersion` and `kind`")
        );
    }
    ensure!(
        object.api_version().matches('/').count() <= 1,
        "`apiVersion` must be `VERSION` or `GROUP/VERSION`"
    );
    let metadata = &object["metadata"];
    check_map(metadata, "metadata")?;
    for field in ["name", "generateName", "namespace"] {
        check_text(&metadata[field], format_args!("metadata.{field}"))?;
    }
    for field in ["labels", "annotations"] {
        check_map(&metadata[field], format_args!("metadata.{field}"))?;
        for (key, value) in metadata[field].as_object().into_iter().flatten() {
            check_text(value, format_args!("metadata.{field}.{key}"))?;
        }
    }
    Ok(())
}

fn check_text(value: &Value, field: impl std::fmt::Display) -> Result<()> {
    let fits = value.is_string() || value.is_null();
    ensure!(
        fits,
        Problem::new(format!(
            "`{field}` must be a string, not {}",
            type_of(value)
        ))
        .hint("put the value in quotes")
    );
    Ok(())
}

fn check_map(value: &Value, field: impl std::fmt::Display) -> Result<()> {
    ensure!(
        value.is_object() || value.is_null(),
        "`{field}` must be a map, not {}",
        type_of(value)
    );
    Ok(())
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
