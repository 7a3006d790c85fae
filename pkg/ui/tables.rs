//! The answers of `providers` and `variables`.

use crate::capi::provider::ProviderStatus;
use crate::session::VariableRow;

const HEADINGS: [&str; 6] = [
    "NAME",
    "NAMESPACE",
    "TYPE",
    "VERSION",
    "CONTRACT",
    "UPGRADES",
];

pub fn providers(all: &[ProviderStatus]) -> String {
    let row = |status: &ProviderStatus| {
        let upgrades = status
            .upgrades
            .iter()
            .map(|(contract, version)| format!("{version} ({contract})"));
        let upgrades: Vec<_> = upgrades
            .chain(
                status
                    .prerelease
                    .iter()
                    .map(|it| format!("{it} (pre-release)")),
            )
            .collect();
        let outlook = match status.managed_by {
            Some(manager) if upgrades.is_empty() => format!("managed by {manager}"),
            Some(manager) => format!("{}; managed by {manager}", upgrades.join(", ")),
            None if status.error.is_some() => "unknown".into(),
            None if upgrades.is_empty() => "up to date".into(),
            None => upgrades.join(", "),
        };
        let (version, contract) = (
            status.version.as_deref().unwrap_or("-"),
            status.contract.unwrap_or("-"),
        );
        [
            &status.name,
            &status.namespace,
            status.kind,
            version,
            contract,
            &outlook,
        ]
        .map(String::from)
    };
    aligned(
        [HEADINGS.map(String::from)]
            .into_iter()
            .chain(all.iter().map(row)),
    )
}

/// A line for each row, in columns.
pub fn aligned<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows = Vec::from_iter(rows);
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].len())
            .max()
            .unwrap_or_default()
    };
    let line = |row: &[String; COLUMNS]| {
        let cells: String = row
            .iter()
            .enumerate()
            .map(|(column, cell)| padded(cell, width(column)) + "  ")
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn variables(rows: &[VariableRow]) -> String {
    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for group in rows.chunk_by(|one, other| one.used_by == other.used_by) {
        text.extend(group.first().map(|row| format!("{}\n", row.used_by)));
        for VariableRow {
            name, default, set, ..
        } in group
        {
            let default = default
                .as_ref()
                .map_or("required".into(), |default| format!("default {default:?}"));
            text += &format!(
                "  {}  {:7}  {default}\n",
                padded(name, width),
                if *set { "set" } else { "not set" }
            );
        }
    }
    text
}

/// A table's cell. One very long cell does not widen its whole column.
fn padded(text: &str, width: usize) -> String {
    format!("{text:0$}", width.min(100))
}
