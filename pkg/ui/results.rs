//! What commands give on standard output.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::console::data;
use super::format::Format;
use super::plan::{self, PlanStyle};
use super::{changes, status, tables};
use crate::capi::provider::ProviderStatus;
use crate::error::Problem;
use crate::event;
use crate::object::diff::Verbosity;
use crate::session::{Outcome, VariableRow, providers_json, status_json};

/// As text, each step's plan has been shown by now.
pub fn show_plan(
    outcome: &Outcome,
    steps: usize,
    warnings: &[Problem],
    format: Format,
    style: PlanStyle,
) -> Result<()> {
    if format == Format::Text
        && style.verbosity == Verbosity::Brief
        && plan::is_abridged(&outcome.changes)
    {
        event::note("`--full` shows what is cut or summed up here");
    }
    match format {
        Format::Json => data(outcome.to_json(warnings)?)?,
        Format::Text if steps > 1 => {
            let summary = changes::plan_summary(&outcome.changes, outcome.is_approximate);
            data(format!("All steps: {summary}\n"))?;
        }
        Format::Text => {}
    }
    Ok(())
}

/// As text, each step's status has been shown by now.
pub fn show_status(
    outcome: &Outcome,
    steps: usize,
    warnings: &[Problem],
    format: Format,
) -> Result<()> {
    match format {
        Format::Json => data(status_json(&outcome.statuses, warnings)?)?,
        Format::Text if steps > 1 => data(format!(
            "All steps: {}\n",
            status::summary(&outcome.statuses)
        ))?,
        Format::Text => {}
    }
    Ok(())
}

pub fn show_providers(providers: &[ProviderStatus], format: Format) -> Result<()> {
    match format {
        Format::Json => data(providers_json(providers))?,
        Format::Text if providers.is_empty() => event::note("no providers are installed"),
        Format::Text => data(tables::providers(providers))?,
    }
    Ok(())
}

pub fn show_variables(rows: &[VariableRow], format: Format) -> Result<()> {
    match format {
        Format::Json => data(format!("{:#}\n", json!({"variables": rows})))?,
        Format::Text if rows.is_empty() => {
            event::note("no provider or cluster of these steps takes variables")
        }
        Format::Text => data(tables::variables(rows))?,
    }
    Ok(())
}

pub fn show_images(images: &BTreeSet<String>) -> Result<()> {
    let lines: String = images.iter().map(|image| format!("{image}\n")).collect();
    Ok(data(lines)?)
}
