//! Spellings that kubectl's YAML 1.1 takes and the parser's YAML 1.2 refuses or reads otherwise. Only a parser can
//! tell them from the same characters inside a string, so each is respelled where the parser meets it, on the same
//! line, and the document is read again.

use std::ops::Range;

use granit_parser::{ErrorKind, Parser, ScanError};

/// The same meaning in YAML 1.2.
pub struct Respelling {
    pub range: Range<usize>,
    pub text: String,
}

impl Respelling {
    fn space_at(offset: usize) -> Self {
        Self {
            range: offset..offset,
            text: " ".into(),
        }
    }

    fn quoted(source: &str, range: Range<usize>) -> Option<Self> {
        Some(Self {
            text: format!("'{}'", source.get(range.clone())?.replace('\'', "''")),
            range,
        })
    }

    pub fn for_error(source: &str, error: &ScanError) -> Option<Self> {
        let start = error.marker().byte_offset()?;
        let rest = source.get(start..)?;
        match error.kind() {
            // "text"# comment
            ErrorKind::CommentNotSeparated => Some(Self::space_at(start + rest.find('#')?)),
            // [cat, -]
            ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
                Self::quoted(source, start..start + 1)
            }
            // "it\'s"
            ErrorKind::UnknownQuotedScalarEscape => {
                let range = start..start + quoted_length(rest)?;
                let text = source
                    .get(range.clone())?
                    .split(r"\\")
                    .map(|part| part.replace(r"\'", "'"));
                let text = text.collect::<Vec<_>>().join(r"\\");
                (text.len() < range.len()).then_some(Self { range, text })
            }
            // A block scalar's `|` on a line of its own, right below its key.
            ErrorKind::SimpleKeyExpected if rest.starts_with(['|', '>']) => source
                .get(..start)?
                .trim_end()
                .ends_with(':')
                .then(|| Self::space_at(start)),
            ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
                Self::without_tabs(source, start)
            }
            // *alias: value
            _ => {
                let after = rest
                    .strip_prefix('*')?
                    .trim_start_matches(is_anchor_character);
                let is_key = after.starts_with(':') && rest.len() - after.len() > 1;
                is_key.then(|| Self::space_at(source.len() - after.len()))
            }
        }
    }

    /// Tabs may indent inside `[]`, `{}` and quotes, as they do in pasted JSON.
    fn without_tabs(source: &str, offset: usize) -> Option<Self> {
        let (before, rest) = source.split_at(source.get(..offset)?.rfind('\n')? + 1);
        let options =
            granit_parser::options! { emit_comments: false, bom_inside_document_as_content: true };
        let left_open = Parser::new_from_str_with_options(before, options).find_map(Result::err)?;
        if !matches!(
            left_open.kind(),
            ErrorKind::UnclosedFlowCollection { .. } | ErrorKind::UnclosedQuotedScalar
        ) {
            return None;
        }
        let lines = rest
            .split_inclusive('\n')
            .take_while(|line| line.trim_start_matches(' ').starts_with('\t'));
        let spaced = |line: &str| {
            let content = line.trim_start_matches([' ', '\t']);
            " ".repeat(line.len() - content.len()) + content
        };
        let text: String = lines.map(spaced).collect();
        (!text.is_empty()).then(|| Self {
            range: before.len()..before.len() + text.len(),
            text,
        })
    }

    /// For an unquoted scalar at `range`, inside `[]` or `{}`.
    pub fn for_flow_scalar(source: &str, range: Range<usize>) -> Option<Self> {
        // [?key]
        if source.get(range.clone())?.starts_with('?') {
            return (range.len() > 1).then(|| Self::space_at(range.start + 1));
        }
        // [echo, Result:]
        let after = source
            .get(range.end..)?
            .trim_start_matches([' ', '\t'])
            .strip_prefix(':')?;
        after
            .starts_with([',', ']', '}'])
            .then(|| Self::quoted(source, range.start..source.len() - after.len()))?
    }
}

fn is_anchor_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// The length of the double-quoted string that `text` starts with, up to its closing quote.
fn quoted_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    let closes = |character| {
        let closes = character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        closes
    };
    text.strip_prefix('"')?
        .find(closes)
        .map(|offset| offset + 1)
}
