//! A step's plan as text, with what is hardest to undo first.

use clap::builder::styling::{AnsiColor, Style};

use super::changes::{self, Tense};
use super::colour::Palette;
use crate::event::StepPlan;
use crate::object::diff::Verbosity;
use crate::object::{Action, Change, Fields, secrets};

const INDENT: &str = "            ";
/// A line that at least this many updated CRDs all have is shown once.
const FEWEST_TO_SHARE: usize = 3;

/// How much of a plan is shown.
#[derive(Clone, Copy, Default)]
pub struct PlanStyle {
    pub lists_unchanged: bool,
    pub verbosity: Verbosity,
}

/// In the order shown. Within a section, objects are in the order of the run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Deletions,
    Replacements,
    Writes,
    /// A release changes many, and they would bury the rest.
    CrdUpdates,
    Unchanged,
}

fn section(change: &Change) -> Section {
    match change.action {
        Action::Delete => Section::Deletions,
        Action::Replace => Section::Replacements,
        Action::Update if change.object.is_crd() => Section::CrdUpdates,
        Action::Create | Action::Update | Action::Rerun => Section::Writes,
        Action::Unchanged => Section::Unchanged,
    }
}

pub fn text(plan: &StepPlan<'_>, style: PlanStyle, palette: Palette) -> String {
    let mut lines: Vec<String> = plan.lead.iter().map(|line| secrets::mask(line)).collect();
    let mut changes: Vec<&Change> = plan.changes.iter().collect();
    changes.retain(|change| style.lists_unchanged || change.action != Action::Unchanged);
    changes.sort_by_key(|change| section(change));
    for group in changes.chunk_by(|one, other| section(one) == section(other)) {
        lines.extend(section_lines(group, style.verbosity, palette));
    }
    if plan.is_whole {
        let summary = changes::plan_summary(plan.changes, plan.is_approximate);
        lines.push(palette.paint(Style::new().bold(), &format!("Plan: {summary}")));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Whether [`Verbosity::Full`] would show more.
pub fn is_abridged(changes: &[Change]) -> bool {
    let mut diffs = changes.iter().map(|change| &change.diff);
    diffs.any(|diff| diff.lines(Verbosity::Brief) != diff.lines(Verbosity::Full))
}

fn section_lines(changes: &[&Change], verbosity: Verbosity, palette: Palette) -> Vec<String> {
    let diffs: Vec<Vec<String>> = changes.iter().map(|it| it.diff.lines(verbosity)).collect();
    let mut shared = Vec::new();
    if verbosity == Verbosity::Brief
        && changes.len() >= FEWEST_TO_SHARE
        && section(changes[0]) == Section::CrdUpdates
    {
        shared.clone_from(&diffs[0]);
        shared.retain(|line| is_metadata(line) && diffs.iter().all(|diff| diff.contains(line)));
    }
    let mut lines = Vec::new();
    for (change, diff) in changes.iter().zip(&diffs) {
        lines.push(heading(change, palette));
        if let Some(names) = changes::along(change) {
            lines.push(format!("{INDENT}with {names}"));
        }
        let own = diff.iter().filter(|line| !shared.contains(line));
        lines.extend(own.map(|line| diff_line(line, palette)));
    }
    if !shared.is_empty() {
        lines.push(format!("          each of these {} CRDs:", changes.len()));
        lines.extend(shared.iter().map(|line| diff_line(line, palette)));
    }
    lines
}

/// Whether this is all that a diff says of a label or an annotation.
fn is_metadata(line: &str) -> bool {
    let field = line.trim_start_matches(['+', '-', '~']);
    field.starts_with(" metadata.") && !line.ends_with(':')
}

fn heading(change: &Change, palette: Palette) -> String {
    let style = match change.action {
        Action::Delete | Action::Replace => AnsiColor::Red.on_default().bold(),
        Action::Update => AnsiColor::Yellow.on_default().bold(),
        Action::Create | Action::Rerun => AnsiColor::Green.on_default().bold(),
        Action::Unchanged => Style::new().dimmed(),
    };
    let verb = changes::word(change.action, Tense::Future).trim_start_matches("to ");
    let mut line = palette.paint(style, &format!("{verb:<9} {}", change.id.qualified()));
    if let Some(cluster) = &change.derived_from {
        line += &format!(", for {cluster}");
    }
    if !change.verified {
        line += " (not verified by the server)";
    }
    line
}

fn diff_line(line: &str, palette: Palette) -> String {
    let colour = match line.trim_start().chars().next() {
        Some('+') => AnsiColor::Green,
        Some('-') => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    format!("{INDENT}{}", palette.paint(colour.on_default(), line))
}
