//! The `variables` command. It asks no cluster, and shows no value.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::named_providers;
use crate::capi::provider::variables::Variable;
use crate::capi::provider::{
    Catalog, Provider, ProviderEntry, Release, Text, Values, Variables, choose_with_implied,
    implied,
};
use crate::capi::template::{
    ClassRef, ClusterEntry, TemplateFinder, TemplateSource, default_counts,
};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;
use crate::porter::Script;
use crate::session::Format;
use crate::session::providers::Origins;
use crate::settings::{self, has_template};
use crate::ui;

/// Fields of a cluster that decide nothing about which variables it takes, with what stands in for an open reference.
const STAND_INS: [(&str, &str); 5] = [
    ("name", "unnamed"),
    ("namespace", "default"),
    ("kubernetesVersion", "v1.0.0"),
    ("controlPlaneMachineCount", "1"),
    ("workerMachineCount", "1"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// A provider and its version, or `cluster NAME`.
    used_by: String,
    name: String,
    default: Option<String>,
    required: bool,
    set: bool,
}

/// A variable that one action sets and another leaves to what was stored counts as set.
pub async fn list_variables(scripts: &[Script], format: Format) -> Result<()> {
    let mut rows: BTreeMap<(String, String), Row> = BTreeMap::new();
    for script in scripts
        .iter()
        .filter(|script| !script.action.is_uninstall())
    {
        for index in 0..script.len() {
            let found = of_step(scripts, script, index).await;
            for mut row in
                found.with_context(|| format!("`{}` step {}", script.action, index + 1))?
            {
                let key = (row.used_by.clone(), row.name.clone());
                if let Some(earlier) = rows.get(&key) {
                    row.set |= earlier.set;
                    row.required |= earlier.required;
                    row.default.take_if(|_| row.required);
                }
                rows.insert(key, row);
            }
        }
    }
    let rows: Vec<Row> = rows.into_values().collect();
    match format {
        Format::Json => ui::data(format!("{:#}\n", json!({"variables": rows})))?,
        Format::Text if rows.is_empty() => {
            event::note("no provider or cluster of these steps takes variables")
        }
        Format::Text => ui::data(table(&rows))?,
    }
    Ok(())
}

async fn of_step(scripts: &[Script], script: &Script, index: usize) -> Result<Vec<Row>> {
    let mut fields = script.fields(index, &BTreeMap::new());
    let mut rows = Vec::new();
    if fields.items("/providers").is_empty() && fields.items("/clusters").is_empty() {
        return Ok(rows);
    }
    fill_in_clusters(&mut fields);
    let step = script.step(index, &fields, settings::Templates::Unrendered)?;
    let origins = Origins::open(&step).await?;
    let catalog = origins.catalog().await?;
    let named = named_providers(&step, scripts);
    let chosen = releases(
        catalog,
        ProviderEntry::check_all(&step.providers).map_err(needs_value)?,
        &named,
    )
    .await?;
    for release in &chosen {
        let given = catalog.variables.overridden_by(&release.provider.variables);
        rows.extend(rows_of(
            &release.to_string(),
            &release.components().await?.text,
            &given,
            &Values::new(),
        ));
    }

    let templates = TemplateFinder {
        catalog,
        engine: None,
        chosen: &chosen,
        named,
        installed: OnceCell::new(),
    };
    for entry in ClusterEntry::check_all(&step.clusters).map_err(needs_value)? {
        if let TemplateSource::ConfigMap { name, .. } = &entry.source {
            event::warn(format_args!(
                "the variables of `configmap/{name}` are not listed, since it is in a cluster"
            ));
            continue;
        }
        let given = entry
            .given(&catalog.variables)
            .overridden_by(&entry.identity("default"));
        let (template, mut release) = templates.open(&entry, "default").await?;
        if release.is_none()
            && !ClassRef::needed_by(&template.text.sketch(&given), "default").is_empty()
        {
            release = templates.release_for_classes(&entry, "default").await?;
        }
        let classes = template
            .classes(release.as_ref(), &given, "default")
            .await?;
        for file in classes
            .iter()
            .filter_map(|(_, file)| file.as_ref())
            .chain([&template])
        {
            rows.extend(rows_of(
                &format!("cluster {}", entry.name),
                &file.text,
                &given,
                &default_counts(),
            ));
        }
    }
    Ok(rows)
}

/// With those that an empty cluster would get as well, unless some step names one of their type.
async fn releases(
    catalog: &Catalog,
    mut own: Vec<Provider>,
    named: &[Provider],
) -> Result<Vec<Release>> {
    let added = if own.is_empty() {
        Vec::new()
    } else {
        implied(named)
    };
    own.retain(|provider| !provider.label.is_none());
    match choose_with_implied(catalog, &own, &added, None).await {
        // The bundle may be meant for a cluster that has them, and its `repository` then need not.
        Err(error) if !added.is_empty() => {
            let releases = catalog.choose(&own, None).await?;
            event::warn(format_args!(
                "only the providers that are named are listed: {error:#}"
            ));
            Ok(releases)
        }
        releases => releases,
    }
}

fn fill_in_clusters(step: &mut Value) {
    for entry in step
        .get_mut("clusters")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        for (key, stand_in) in STAND_INS {
            if let Some(field) = entry
                .get_mut(key)
                .filter(|field| field.as_str().is_some_and(has_template))
            {
                *field = stand_in.into();
            }
        }
    }
}

fn needs_value(error: anyhow::Error) -> anyhow::Error {
    let text = format!("{error:#}");
    match has_template(&text) {
        true => {
            anyhow::anyhow!(
                Problem::new(text.lines().next().unwrap_or(""))
                    .hint("give its value with `--param` or `--set`")
            )
        }
        false => error,
    }
}

fn rows_of(used_by: &str, text: &Text, given: &Variables, built_in: &Values) -> Vec<Row> {
    let row = |variable: Variable| {
        let default = built_in.get(&variable.name).cloned().or(variable.default);
        let set = given.get(&variable.name).is_some();
        Row {
            used_by: used_by.into(),
            name: variable.name,
            required: default.is_none(),
            default,
            set,
        }
    };
    text.variables().into_iter().map(row).collect()
}

fn table(rows: &[Row]) -> String {
    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for group in rows.chunk_by(|one, other| one.used_by == other.used_by) {
        text.extend(group.first().map(|row| format!("{}\n", row.used_by)));
        for Row {
            name, default, set, ..
        } in group
        {
            let default = default
                .as_ref()
                .map_or("required".into(), |default| format!("default {default:?}"));
            text += &format!(
                "  {}  {:7}  {default}\n",
                ui::padded(name, width),
                if *set { "set" } else { "not set" }
            );
        }
    }
    text
}
