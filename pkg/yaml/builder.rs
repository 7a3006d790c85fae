//! One YAML document to a value, built without recursion from the parser's events.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use granit_parser::{
    ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StructureStyle, Tag,
};
use serde_json::{Map, Value};

use super::dialect::Respelling;
use super::documents::{LineError, ParsedDocument};
use super::encoding::{BAD_BYTE, bad_byte};
use super::limits::{
    ANCHOR_COST, Budget, LIST_COST, MAP_COST, VALUE_COST, check_nesting, too_deep,
};
use super::scalar::Scalar;
use super::variables::{self, Placeholders};
use crate::error::Problem;

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";
/// A map that repeats two of these is two objects run together. One alone is a slip, and the last wins.
const OBJECT_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "items"];

enum Parse {
    Parsed(ParsedDocument),
    Again(Respelling),
}

/// Reads the one document of `text`, which starts at `first_line` of its file.
pub fn parse(
    text: &str,
    first_line: usize,
    placeholders: &Placeholders,
    budget: &mut Budget,
) -> Result<ParsedDocument, LineError> {
    // YAML 1.1 takes U+0085 for a line break, and kubectl ends the last line, which shows in a block scalar.
    let mut text = text.replace('\u{85}', "\n");
    if !text.ends_with('\n') {
        text.push('\n');
    }
    loop {
        let before = budget.clone();
        match attempt(&text, first_line, Builder::new(placeholders, budget))? {
            Parse::Parsed(parsed) => return Ok(parsed),
            Parse::Again(Respelling {
                range,
                text: respelled,
            }) => {
                *budget = before;
                budget
                    .reread(text.len())
                    .map_err(|cause| LineError::at(&text, first_line, range.start, cause))?;
                text.replace_range(range, &respelled);
            }
        }
    }
}

fn attempt(text: &str, first_line: usize, mut builder: Builder) -> Result<Parse, LineError> {
    let options = granit_parser::options! {
        emit_comments: false,
        bom_inside_document_as_content: true,
        block_scalar_indent_at_least_one: true,
    };
    let mut events = Parser::new_from_str_with_options(text, options);
    let in_file = |marker: &Marker| first_line + marker.line().saturating_sub(1);
    let mut flow_depth = 0usize;
    for event in events.by_ref() {
        let (event, span) = match event {
            Ok(event) => event,
            Err(error) => {
                let problem = || LineError {
                    line: in_file(error.marker()),
                    cause: explain(&error, text),
                };
                return Respelling::for_error(text, &error)
                    .map(Parse::Again)
                    .ok_or_else(problem);
            }
        };
        if let Event::Scalar { value, .. } = &event
            && value.contains(BAD_BYTE)
            && let Some(range) = span.byte_range()
            && let Some(offset) = text
                .get(range.clone())
                .and_then(|written| written.find(BAD_BYTE))
        {
            return Err(LineError::at(
                text,
                first_line,
                range.start + offset,
                bad_byte(),
            ));
        }
        match event {
            Event::DocumentEnd { .. } => break,
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                flow_depth += usize::from(flow_depth > 0 || style == StructureStyle::Flow);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                flow_depth = flow_depth.saturating_sub(1)
            }
            Event::Scalar {
                style:
                    ScalarStyle::Plain {
                        implicit: false, ..
                    },
                ..
            } if flow_depth > 0 => {
                if let Some(respelling) = span
                    .byte_range()
                    .and_then(|range| Respelling::for_flow_scalar(text, range))
                {
                    return Ok(Parse::Again(respelling));
                }
            }
            _ => {}
        }
        let line = in_file(&span.start);
        builder
            .take(event, line)
            .map_err(|cause| LineError { line, cause })?;
    }
    let line = match events.next() {
        None | Some(Ok((Event::StreamEnd { .. }, _))) => {
            return Ok(Parse::Parsed(builder.document));
        }
        Some(Ok((_, span))) => in_file(&span.start),
        Some(Err(error)) => in_file(error.marker()),
    };
    let cause = anyhow!(
        Problem::new("more follows the end of the document")
            .hint("put a `---` line before it, or mend its indentation")
    );
    Err(LineError { line, cause })
}

/// The parser's reason, without any character of the text.
fn explain(error: &ScanError, text: &str) -> anyhow::Error {
    let so_far = || text.lines().take(error.marker().line());
    let line = so_far().last().unwrap_or_default();
    let reason = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(),
        _ if line
            .split('#')
            .next()
            .is_some_and(|content| content.contains(BAD_BYTE)) =>
        {
            return bad_byte();
        }
        ErrorKind::UnexpectedCharacter { .. } => "a character that cannot stand here".into(),
        _ => error.info(),
    };
    let hint = if line.contains("{{") {
        "\nhint: this looks like a template; render it first, or use `${NAME}` with the step's `variables`"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "\nhint: indent with spaces, not tabs"
    } else if line.starts_with("```") {
        "\nhint: remove the Markdown fence"
    } else if so_far().any(|line| line.contains('\u{A0}')) {
        "\nhint: there is a no-break space (U+00A0) here or above; YAML needs ordinary spaces"
    } else if so_far().any(|line| line.trim_start().starts_with("//")) {
        "\nhint: `//` starts no comment; use `#`"
    } else {
        ""
    };
    anyhow!("invalid YAML: {reason}{hint}")
}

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

enum Collection {
    List(Vec<Value>),
    Map(Map<String, Value>, Option<Key>),
}

/// A collection whose end has not come yet.
struct Open {
    collection: Collection,
    anchor: usize,
    memory: usize,
    depth: usize,
    /// How often each of [`OBJECT_KEYS`] was written, which merged keys were not.
    object_keys: [usize; OBJECT_KEYS.len()],
}

struct Builder<'a> {
    placeholders: &'a Placeholders<'a>,
    budget: &'a mut Budget,
    open: Vec<Open>,
    anchors: HashMap<usize, YamlNode>,
    document: ParsedDocument,
}

impl<'a> Builder<'a> {
    fn new(placeholders: &'a Placeholders<'a>, budget: &'a mut Budget) -> Self {
        Self {
            placeholders,
            budget,
            open: Vec::new(),
            anchors: HashMap::new(),
            document: ParsedDocument::default(),
        }
    }

    fn take(&mut self, event: Event, line: usize) -> Result<()> {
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
                self.start(Collection::List(Vec::new()), anchor_id, LIST_COST)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.start(Collection::Map(Map::new(), None), anchor_id, MAP_COST)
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
                    collection: Collection::List(items),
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
        let filled = self.placeholders.fill(text, self.budget)?;
        let memory = VALUE_COST + filled.as_deref().unwrap_or(text).len();
        self.budget.allocate(VALUE_COST + text.len())?;
        let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
        let tag = tag.and_then(|tag| tag.suffix_in_namespace(STANDARD_TAGS));
        let mut is_key = false;
        if let Some(Open {
            collection: Collection::Map(_, key @ None),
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

    fn start(&mut self, collection: Collection, anchor: usize, memory: usize) -> Result<()> {
        if let Some(Open {
            collection: Collection::Map(_, None),
            ..
        }) = self.open.last()
        {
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
            Collection::List(items) => Value::Array(items),
            Collection::Map(map, _) => Value::Object(map),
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
            Collection::List(items) => items.push(node.content.into_value()?),
            Collection::Map(map, key) => match (key.take(), node.content) {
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
    /// The key whose value is being read; empty in a list.
    fn key(&self) -> &str {
        match &self.collection {
            Collection::Map(_, Some(Key::Named(name))) => name,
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
