//! What commands give on standard output.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::colour::Palette;
use super::console::data;
use super::format::Format;
use super::plan::{self, PlanStyle};
use super::{changes, status, tables};
use crate::capi::provider::ProviderStatus;
use crate::error::Problem;
use crate::event;
use crate::object::diff::Verbosity;
use crate::object::secrets;
use crate::session::{ImageBlock, Outcome, Statuses, VariableRow, providers_json};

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

/// Shown after the last step, which may tell of a secret in the first one's diffs.
pub fn show_status(statuses: &Statuses, warnings: &[Problem], format: Format) -> Result<()> {
    if format == Format::Json {
        return Ok(data(statuses.to_json(warnings)?)?);
    }
    let mut steps = Vec::from_iter(&statuses.steps);
    steps.retain(|step| !step.objects.is_empty());
    for step in &steps {
        if let (Some(description), true) = (&step.description, steps.len() > 1) {
            data(secrets::mask(description) + "\n")?;
        }
        data(status::text(&step.objects, Palette::of_stdout()))?;
    }
    if steps.len() > 1 {
        let all = Vec::from_iter(statuses.all().cloned());
        data(format!("All steps: {}\n", status::summary(&all)))?;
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

pub fn show_image_block(block: &ImageBlock, format: Format) -> Result<()> {
    Ok(data(match format {
        Format::Json => format!("{:#}\n", json!(block)),
        Format::Text => crate::yaml::to_yaml(&json!({"images": block.images})),
    })?)
}
