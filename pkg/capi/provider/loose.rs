//! A value in `clusterctl.yaml`, read as loosely as clusterctl reads it: keys in any case, any scalar as text, and one
//! item in place of a list or a list of maps in place of a map.

use anyhow::{Result, bail};
use serde_json::Value;

pub struct Loose<'a> {
    /// As in `providers[0].url`.
    pub path: String,
    value: &'a Value,
}

impl<'a> Loose<'a> {
    pub fn new(path: impl Into<String>, value: &'a Value) -> Self {
        let path = path.into();
        Self { path, value }
    }

    /// With keys in lower case.
    pub fn entries(&self) -> Result<Vec<(String, Self)>> {
        let mut entries = Vec::new();
        for part in self.items() {
            match part.value {
                Value::Null => {}
                Value::Object(map) => entries.extend(map.iter().map(|(key, value)| {
                    let path = format!("{}.{key}", self.path);
                    (key.to_lowercase(), Self::new(path, value))
                })),
                _ => bail!("`{}` must be a map", self.path),
            }
        }
        Ok(entries)
    }

    pub fn items(&self) -> Vec<Self> {
        let items = match self.value {
            Value::Array(items) => &items[..],
            Value::Object(map) if map.is_empty() => &[],
            one => std::slice::from_ref(one),
        };
        let item = |(index, item)| Self::new(format!("{}[{index}]", self.path), item);
        items.iter().enumerate().map(item).collect()
    }

    /// Empty text is none.
    pub fn text(&self) -> Result<Option<String>> {
        Ok(match self.value {
            Value::Null => None,
            Value::String(text) if text.is_empty() => None,
            Value::String(text) => Some(text.clone()),
            Value::Bool(_) | Value::Number(_) => Some(self.value.to_string()),
            _ => bail!("`{}` must be text, not a list or a map", self.path),
        })
    }

    /// The text of the field `name`, which is given in lower case.
    pub fn field(&self, name: &str) -> Result<Option<String>> {
        match self.entries()?.iter().rfind(|(key, _)| key == name) {
            Some((_, value)) => value.text(),
            None => Ok(None),
        }
    }
}
