//! One YAML document to a value, built without recursion from the parser's events.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use granit_parser::{Event, ScalarStyle, Tag};
use serde_json::{Map, Value};

use super::limits::{ANCHOR_COST, Budget, LIST_COST, MAP_COST, VALUE_COST, check_nesting};
use super::parsed::ParsedDocument;
use super::scalar::Scalar;
use super::variables::{self, Placeholders};
use crate::error::Problem;

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";
/// A map that repeats two of these is two objects run together. One alone is a slip, and the last wins.
const OBJECT_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "items"];

#[derive(Clone)]
enum Content {
    /// Not yet a value, since a key is spelled otherwise.
    Scalar(Scalar),
    Collection(Value),
}

#[derive(Clone)]
struct YamlNode {
    content: Content,
    memory: usize,
    depth: usize,
}

enum Key {
    Named(String),
    Merge,
}

enum Container {
    List(Vec<Value>),
    Map(Map<String, Value>, Option<Key>),
}

/// A collection whose end has not come yet.
struct Open {
    collection: Container,
    anchor: usize,
    memory: usize,
    depth: usize,
    /// How often each of [`OBJECT_KEYS`] was written, which merged keys were not.
    object_keys: [usize; OBJECT_KEYS.len()],
}

pub struct Builder<'a> {
    placeholders: &'a Placeholders<'a>,
    budget: &'a mut Budget,
    open: Vec<Open>,
    anchors: HashMap<usize, YamlNode>,
    pub document: ParsedDocument,
}

impl<'a> Builder<'a> {
    pub fn new(placeholders: &'a Placeholders<'a>, budget: &'a mut Budget) -> Self {
        Self {
            placeholders,
            budget,
            open: Vec::new(),
            anchors: HashMap::new(),
            document: ParsedDocument::default(),
        }
    }

    pub fn take(&mut self, event: Event, line: usize) -> Result<()> {
        if event.is_node() {
            self.note_line(line);
        }
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => self.scalar(&value, style, tag.as_deref(), anchor_id),
            Event::SequenceStart { anchor_id, .. } => {
                self.start(Container::List(Vec::new()), anchor_id, LIST_COST)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.start(Container::Map(Map::new(), None), anchor_id, MAP_COST)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::Alias { anchor_id, .. } => {
                let node = self
                    .anchors
                    .get(&anchor_id)
                    .context("an anchor contains an alias to itself")?;
                check_nesting(self.open.len() + node.depth)?;
                self.budget.copy(node.memory)?;
                self.add(node.clone(), 0)
            }
            _ => Ok(()),
        }
    }

    fn note_line(&mut self, line: usize) {
        match self.open.as_slice() {
            [] => self.document.line = line,
            [
                root,
                Open {
                    collection: Container::List(items),
                    ..
                },
            ] if root.key() == "items" => {
                self.document.item_lines.truncate(items.len());
                self.document.item_lines.push(line);
            }
            _ => {}
        }
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        anchor: usize,
    ) -> Result<()> {
        if !self.open.last().is_some_and(Open::awaits_key)
            && let Some(whole) = self
                .placeholders
                .collection(text, self.open.len(), self.budget)?
        {
            let node = YamlNode {
                content: Content::Collection(whole.value),
                memory: whole.memory,
                depth: whole.depth,
            };
            return self.add(node, anchor);
        }
        let filled = self.placeholders.fill(text, self.budget)?;
        let memory = VALUE_COST + filled.as_deref().unwrap_or(text).len();
        self.budget.allocate(VALUE_COST + text.len())?;
        let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
        let tag = tag.and_then(|tag| tag.suffix_in_namespace(STANDARD_TAGS));
        let mut is_key = false;
        if let Some(Open {
            collection: Container::Map(_, key @ None),
            object_keys,
            ..
        }) = self.open.last_mut()
        {
            count_key(object_keys, text)?;
            if text == "<<" && (plain || tag.as_deref() == Some("merge")) {
                *key = Some(Key::Merge);
                return Ok(());
            }
            is_key = true;
        }
        let scalar = match (filled, tag) {
            _ if self.placeholders.keeps_spelling => Scalar::Text(text.into()),
            (filled, Some(tag)) => Scalar::tagged(&tag, filled.as_deref().unwrap_or(text))?,
            (Some(filled), _) if plain && !is_key => {
                variables::resolve(filled, self.open.last().map_or("", Open::key))
            }
            (Some(filled), _) => Scalar::Text(filled),
            (None, _) if plain => Scalar::plain(text),
            (None, _) => Scalar::Text(text.into()),
        };
        self.add(
            YamlNode {
                content: Content::Scalar(scalar),
                memory,
                depth: 0,
            },
            anchor,
        )
    }

    fn start(&mut self, collection: Container, anchor: usize, memory: usize) -> Result<()> {
        if self.open.last().is_some_and(Open::awaits_key) {
            bail!(
                Problem::new("a key is a map or a list")
                    .hint("put it in quotes; if it is a `{{ template }}`, render it first")
            );
        }
        self.budget.allocate(memory)?;
        self.open.push(Open {
            collection,
            anchor,
            memory,
            depth: 1,
            object_keys: Default::default(),
        });
        check_nesting(self.open.len())
    }

    fn end(&mut self) -> Result<()> {
        let Some(Open {
            collection,
            anchor,
            memory,
            depth,
            ..
        }) = self.open.pop()
        else {
            return Ok(());
        };
        let value = match collection {
            Container::List(items) => Value::Array(items),
            Container::Map(map, _) => Value::Object(map),
        };
        self.add(
            YamlNode {
                content: Content::Collection(value),
                memory,
                depth,
            },
            anchor,
        )
    }

    fn add(&mut self, node: YamlNode, anchor: usize) -> Result<()> {
        if anchor != 0 {
            self.budget.copy(ANCHOR_COST + node.memory)?;
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            self.document.value = node.content.into_value()?;
            return Ok(());
        };
        parent.memory += node.memory;
        parent.depth = parent.depth.max(node.depth + 1);
        match &mut parent.collection {
            Container::List(items) => items.push(node.content.into_value()?),
            Container::Map(map, key) => match (key.take(), node.content) {
                (None, Content::Scalar(scalar)) => *key = Some(Key::Named(scalar.into_key()?)),
                (None, Content::Collection(_)) => bail!("a key is an alias of a map or a list"),
                (Some(Key::Named(name)), content) => drop(map.insert(name, content.into_value()?)),
                (Some(Key::Merge), content) => merge(map, content.into_value()?)?,
            },
        }
        Ok(())
    }
}

impl Open {
    fn awaits_key(&self) -> bool {
        matches!(self.collection, Container::Map(_, None))
    }

    /// The key whose value is being read; empty in a list.
    fn key(&self) -> &str {
        match &self.collection {
            Container::Map(_, Some(Key::Named(name))) => name,
            _ => "",
        }
    }
}

impl Content {
    fn into_value(self) -> Result<Value> {
        match self {
            Self::Scalar(scalar) => scalar.into_value(),
            Self::Collection(value) => Ok(value),
        }
    }
}

fn count_key(counts: &mut [usize], key: &str) -> Result<()> {
    let Some(index) = OBJECT_KEYS.iter().position(|known| *known == key) else {
        return Ok(());
    };
    counts[index] += 1;
    ensure!(
        counts.iter().filter(|count| **count > 1).count() < 2,
        Problem::new(format!("a second `{key}`: two objects run together here"))
            .hint("put a `---` line between them, or in a list a `-` before each")
    );
    Ok(())
}

/// As in kubectl, and against the YAML specification, a merge overwrites the keys that came before it.
fn merge(map: &mut Map<String, Value>, merged: Value) -> Result<()> {
    let sources = match merged {
        Value::Array(sources) => sources,
        source => vec![source],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            bail!("`<<` takes a map or a list of maps")
        };
        map.extend(source);
    }
    Ok(())
}
