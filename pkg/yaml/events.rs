//! Runs the parser over one YAML document, and explains what it refuses.

use anyhow::{Result, anyhow};
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StructureStyle};

use super::builder::Builder;
use super::dialect::Respelling;
use super::encoding::{BAD_BYTE, bad_byte};
use super::error::LineError;
use super::limits::{Budget, too_deep};
use super::parsed::ParsedDocument;
use super::variables::Placeholders;
use crate::error::Problem;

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
        Some(
            "this looks like a template; render it first, or use `${NAME}` with the step's `variables`",
        )
    } else if line.trim_start_matches(' ').starts_with('\t') {
        Some("indent with spaces, not tabs")
    } else if line.starts_with("```") {
        Some("remove the Markdown fence")
    } else if so_far().any(|line| line.contains('\u{A0}')) {
        Some("there is a no-break space (U+00A0) here or above; YAML needs ordinary spaces")
    } else if so_far().any(|line| line.trim_start().starts_with("//")) {
        Some("`//` starts no comment; use `#`")
    } else {
        None
    };
    let mut problem = Problem::new(format!("invalid YAML: {reason}"));
    problem.hints.extend(hint.map(String::from));
    problem.into()
}
