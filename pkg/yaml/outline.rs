//! A document's shape with the place of each text in it, for changing some of them and keeping all other bytes.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

/// What is nested deeper is not a manifest.
const DEEPEST: usize = 100;

pub enum Outline<'a> {
    /// With its position among the document's texts.
    Text(Cow<'a, str>, usize),
    List(Vec<Self>),
    Map(Vec<(Cow<'a, str>, Self)>),
    Other,
}

/// How and where a text is written.
pub struct ScalarSpan<'a> {
    pub value: Cow<'a, str>,
    pub range: Range<usize>,
    pub is_plain: bool,
    pub is_block: bool,
}

impl<'a> Outline<'a> {
    /// Its texts are numbered as [`Self::texts_mut`] gives them.
    pub fn of(value: &'a Value) -> Self {
        Self::numbered(value, &mut 0)
    }

    fn numbered(value: &'a Value, count: &mut usize) -> Self {
        match value {
            Value::String(text) => {
                *count += 1;
                Self::Text(text.into(), *count - 1)
            }
            Value::Array(items) => {
                Self::List(items.iter().map(|it| Self::numbered(it, count)).collect())
            }
            Value::Object(map) => {
                let entries = map.iter();
                let entries = entries.map(|(key, it)| (key.into(), Self::numbered(it, count)));
                Self::Map(entries.collect())
            }
            _ => Self::Other,
        }
    }

    pub fn texts_mut(value: &mut Value) -> Vec<&mut String> {
        match value {
            Value::String(text) => vec![text],
            Value::Array(items) => items.iter_mut().flat_map(Self::texts_mut).collect(),
            Value::Object(map) => map.values_mut().flat_map(Self::texts_mut).collect(),
            _ => Vec::new(),
        }
    }

    /// Of one YAML or JSON document that is a map or a list. An alias is not followed.
    pub fn parse(document: &'a str) -> Option<(Self, Vec<ScalarSpan<'a>>)> {
        let options = granit_parser::options! { emit_comments: false };
        let (mut spans, mut root) = (Vec::new(), None);
        // The collections that have begun, each with whether it is a map.
        let mut open: Vec<(bool, Vec<Self>)> = Vec::new();
        for event in Parser::new_from_str_with_options(document, options) {
            let (event, span) = event.ok()?;
            let node = match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                    if open.len() == DEEPEST {
                        return None;
                    }
                    open.push((matches!(event, Event::MappingStart { .. }), Vec::new()));
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => match open.pop()? {
                    (true, nodes) => Self::paired(nodes),
                    (false, nodes) => Self::List(nodes),
                },
                Event::Scalar { value, style, .. } => {
                    spans.push(ScalarSpan {
                        value: value.clone(),
                        range: span.byte_range()?,
                        is_plain: matches!(style, ScalarStyle::Plain { .. }),
                        is_block: matches!(
                            style,
                            ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }
                        ),
                    });
                    Self::Text(value, spans.len() - 1)
                }
                Event::Alias { .. } => Self::Other,
                _ => continue,
            };
            match open.last_mut() {
                Some((_, nodes)) => nodes.push(node),
                None if root.is_some() => return None,
                None => root = Some(node),
            }
        }
        let root = root.filter(|root| matches!(root, Self::Map(_) | Self::List(_)))?;
        Some((root, spans))
    }

    fn paired(nodes: Vec<Self>) -> Self {
        let (mut nodes, mut entries) = (nodes.into_iter(), Vec::new());
        while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
            if let Self::Text(key, _) = key {
                entries.push((key, value));
            }
        }
        Self::Map(entries)
    }

    pub fn get(&self, wanted: &str) -> Option<&Self> {
        let Self::Map(entries) = self else {
            return None;
        };
        let (_, value) = entries.iter().find(|(key, _)| key == wanted)?;
        Some(value)
    }

    /// Empty for anything but a text.
    pub fn as_text(&self) -> &str {
        match self {
            Self::Text(text, _) => text,
            _ => "",
        }
    }
}
