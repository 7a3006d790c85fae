//! What `lint` has found, for Porter or for people.

use std::io::{self, IsTerminal};

use super::colour::Palette;
use super::console::data;
use super::format::Format;
use crate::porter::{Input, Lint, lint_json};
use crate::words::counted;

/// With no `format`, an author who lints a file on a terminal gets text.
pub fn show_lint(input: &Input, found: &[Lint], format: Option<Format>) -> io::Result<()> {
    let is_for_people = input.is_file() && io::stdout().is_terminal();
    match format {
        Some(Format::Text) => data(text(input, found)),
        None if is_for_people => data(text(input, found)),
        Some(Format::Json) | None => data(format!("{:#}\n", lint_json(found))),
    }
}

fn text(input: &Input, found: &[Lint]) -> String {
    let palette = Palette::of_stdout();
    let mut text = String::new();
    for lint in found {
        let label = if lint.is_error {
            palette.error()
        } else {
            palette.warning()
        };
        let place = match &lint.step {
            None => "the mixin's configuration".to_owned(),
            Some(step) if step.description.is_empty() => {
                format!("`{}` step {}", step.action, step.number)
            }
            Some(step) => format!(
                "`{}` step {} ({})",
                step.action, step.number, step.description
            ),
        };
        text += &format!("{label} {place}: {}\n", lint.problem);
    }
    let errors = found.iter().filter(|lint| lint.is_error).count();
    let verdict = match found.len() {
        0 => "no problems".to_owned(),
        all => format!(
            "{}, {}",
            counted(errors, "error"),
            counted(all - errors, "warning")
        ),
    };
    text + &format!("{}: {verdict}\n", input.name())
}
