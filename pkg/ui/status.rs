//! A step's status as a table, in which clusters and providers are trees.

use std::collections::HashSet;

use clap::builder::styling::{AnsiColor, Style};

use super::colour::Palette;
use crate::object::ObjectId;
use crate::object::diff::Verbosity;
use crate::object::secrets;
use crate::object::status::{Drift, Health, ObjectStatus};
use crate::words::counted;

/// Of a step that was never run, the summary says enough.
const MOST_MISSING: usize = 20;

struct Row<'a> {
    /// With the branches of the tree before it.
    name: String,
    /// What continues the tree in the lines below it.
    indent: String,
    status: &'a ObjectStatus,
}

pub fn text(all: &[ObjectStatus], palette: Palette) -> String {
    table(all, palette) + &summary(all) + "\n"
}

/// An object that is ready, as written, and has nothing more to tell has no row.
pub fn table(all: &[ObjectStatus], palette: Palette) -> String {
    let mut in_trees = HashSet::new();
    all.iter().for_each(|root| add_parts(root, &mut in_trees));
    let (mut rows, mut missing) = (Vec::new(), 0);
    for status in all {
        missing += usize::from(status.health == Health::Missing);
        let is_cut = status.health == Health::Missing && missing > MOST_MISSING;
        let has_news = status.health != Health::Ready || status.summary.is_some();
        let is_listed = status.drift != Drift::None
            || !status.parts.is_empty()
            || (has_news && !in_trees.contains(&status.id));
        if is_listed && !is_cut {
            add_rows(status, status.id.qualified(), String::new(), &mut rows);
        }
    }
    let width = rows.iter().map(|row| row.name.chars().count()).max();
    let mut text = String::new();
    for row in &rows {
        text += &row_text(row, width.unwrap_or_default(), palette);
    }
    if missing > MOST_MISSING {
        text += &format!("and {} more missing\n", missing - MOST_MISSING);
    }
    text
}

fn add_parts<'a>(status: &'a ObjectStatus, ids: &mut HashSet<&'a ObjectId>) {
    for part in &status.parts {
        ids.insert(&part.id);
        add_parts(part, ids);
    }
}

fn add_rows<'a>(status: &'a ObjectStatus, name: String, indent: String, rows: &mut Vec<Row<'a>>) {
    let trunk = if status.parts.is_empty() {
        "  "
    } else {
        "│ "
    };
    rows.push(Row {
        name,
        indent: format!("{indent}{trunk}"),
        status,
    });
    for (position, part) in status.parts.iter().enumerate() {
        let is_last = position + 1 == status.parts.len();
        let (branch, below) = if is_last {
            ("└─", "  ")
        } else {
            ("├─", "│ ")
        };
        let name = format!("{indent}{branch}{}/{}", part.id.kind, part.id.name);
        add_rows(part, name, format!("{indent}{below}"), rows);
    }
}

fn row_text(row: &Row<'_>, width: usize, palette: Palette) -> String {
    let Row {
        name,
        indent,
        status,
    } = row;
    // A part that has drifted has a row of its own too.
    let is_root = indent.chars().count() == 2;
    let drift = match status.drift {
        Drift::Changed if is_root && status.verified => Some("has drifted"),
        Drift::Changed if is_root => Some("has drifted, as far as can be told without a dry run"),
        Drift::Extra => Some("is no longer in the step, and would be pruned"),
        _ => None,
    };
    let facts = [status.summary.as_deref(), status.reason.as_deref(), drift];
    let facts: Vec<&str> = facts.into_iter().flatten().collect();
    let facts = secrets::mask(&facts.join("; "));
    let facts: Vec<&str> = facts.split_whitespace().collect();
    let (word, style) = health_word(status.health);
    let padding = " ".repeat(9 - word.len());
    let word = palette.paint(style, word);
    let line = format!("{name:width$}  {word}{padding}{}", facts.join(" "));
    let mut text = format!("{}\n", line.trim_end());
    if is_root {
        for line in status.diff.lines(Verbosity::Brief) {
            text += &format!("{indent}  {line}\n");
        }
    }
    text
}

pub fn health_word(health: Health) -> (&'static str, Style) {
    let (word, colour) = match health {
        Health::Ready => ("ready", AnsiColor::Green),
        Health::Unknown => ("unknown", AnsiColor::Yellow),
        Health::Waiting => ("waiting", AnsiColor::Yellow),
        Health::Failed => ("failed", AnsiColor::Red),
        Health::Missing => ("missing", AnsiColor::Red),
    };
    (word, colour.on_default())
}

/// Such as `12 objects: 11 ready, 1 waiting; 2 drifted`.
pub fn summary(all: &[ObjectStatus]) -> String {
    let count = |is_counted: &dyn Fn(&ObjectStatus) -> bool, word: &str| {
        let count = all.iter().filter(|status| is_counted(status)).count();
        (count > 0).then(|| format!("{count} {word}"))
    };
    let healths = [
        Health::Ready,
        Health::Unknown,
        Health::Waiting,
        Health::Failed,
        Health::Missing,
    ];
    let healths: Vec<String> = healths
        .into_iter()
        .filter_map(|health| count(&|status| status.health == health, health_word(health).0))
        .collect();
    if healths.is_empty() {
        return "nothing to check".into();
    }
    let drifts = [
        count(&|status| status.drift == Drift::Changed, "drifted"),
        count(&|status| status.drift == Drift::Extra, "to prune"),
        count(
            &|status| status.drift == Drift::None && !status.verified,
            "with no record to compare with",
        ),
    ];
    let drifts: Vec<String> = drifts.into_iter().flatten().collect();
    let drifts = match drifts.join(", ") {
        some if !some.is_empty() => format!("; {some}"),
        _ if all.iter().all(|status| status.drift == Drift::None) => "; no drift".into(),
        none => none,
    };
    let objects = counted(all.len(), "object");
    format!("{objects}: {}{drifts}", healths.join(", "))
}
