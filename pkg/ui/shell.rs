//! What the shell and the mount show.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, PoisonError};

use super::colour::Palette;
use super::console::data;
use super::plan::{self, PlanStyle};
use super::status;
use crate::event::{Event, Reporter};
use crate::object::secrets;
use crate::object::status::{Health, ObjectStatus};

/// What fits on nearly any terminal.
const LINE_WIDTH: usize = 80;

/// Keeps a plan, with its warnings, as the text of a file.
#[derive(Default)]
pub struct PlanTranscript(Mutex<String>);

impl PlanTranscript {
    pub fn text(&self) -> String {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl Reporter for PlanTranscript {
    fn report(&self, event: &Event<'_>) {
        let text = match event {
            Event::Warning(problem) => secrets::mask(&format!("warning: {problem}\n")),
            Event::Planned(plan) => plan::text(plan, PlanStyle::default(), Palette::PLAIN),
            _ => return,
        };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) += &text;
    }
}

/// For work in the background, whose progress would draw over a prompt.
pub struct WarningsOnly(pub Arc<dyn Reporter>);

impl Reporter for WarningsOnly {
    fn report(&self, event: &Event<'_>) {
        if matches!(event, Event::Warning(_) | Event::Debug(_)) {
            self.0.report(event);
        }
    }
}

pub(crate) fn status_file(tree: &ObjectStatus) -> String {
    status::table(std::slice::from_ref(tree), Palette::PLAIN)
}

pub(crate) fn health_name(health: Health) -> &'static str {
    status::health_word(health).0
}

/// Side by side on a terminal, and else one to a line.
pub fn show_names(names: &[String]) -> io::Result<()> {
    let one_line = names.join("  ");
    let width = names.iter().map(String::len).max().unwrap_or(0) + 2;
    let columns = if !io::stdout().is_terminal() {
        1
    } else if one_line.len() <= LINE_WIDTH && !names.is_empty() {
        return data(one_line + "\n");
    } else {
        (LINE_WIDTH / width).max(1)
    };
    let line = |names: &[String]| {
        let cells: String = names.iter().map(|name| format!("{name:width$}")).collect();
        format!("{}\n", cells.trim_end())
    };
    data(names.chunks(columns).map(line).collect::<String>())
}

/// Names, each with what there is to say of it.
pub fn show_described(rows: &[(String, String)]) -> io::Result<()> {
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |(name, words): &(String, String)| {
        let line = format!("{name:width$}  {}", secrets::mask(words));
        format!("{}\n", line.trim_end())
    };
    data(rows.iter().map(line).collect::<String>())
}
