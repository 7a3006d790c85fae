//! The `variables` command. It asks no cluster, and shows no value.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::capi::provider::{
    Catalog, Provider, ProviderEntry, Release, choose_with_implied, implied,
};
use crate::capi::template::{
    ClassRef, ClusterEntry, TemplateFinder, TemplateSource, default_counts,
};
use crate::capi::variables::Variable;
use crate::capi::variables::{Text, Values, Variables};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;
use crate::porter::{Script, StepFields};
use crate::settings::has_template;
use crate::source::Origins;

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
pub struct VariableRow {
    /// A provider and its version, or `cluster NAME`.
    pub used_by: String,
    pub name: String,
    pub default: Option<String>,
    pub required: bool,
    pub set: bool,
}

/// A variable that one action sets and another leaves to what was stored counts as set.
pub async fn list_variables(scripts: &[Script]) -> Result<Vec<VariableRow>> {
    let mut rows: BTreeMap<(String, String), VariableRow> = BTreeMap::new();
    for script in scripts
        .iter()
        .filter(|script| !script.action.is_uninstall())
    {
        for index in 0..script.step_count() {
            let found = of_step(scripts, script, index).await;
            for mut row in
                found.with_context(|| format!("`{}` step {}", script.action, index + 1))?
            {
                let key = (row.used_by.clone(), row.name.clone());
                if let Some(earlier) = rows.get(&key) {
                    row.set |= earlier.set;
                    row.required |= earlier.required;
                    if row.required {
                        row.default = None;
                    }
                }
                rows.insert(key, row);
            }
        }
    }
    Ok(rows.into_values().collect())
}

async fn of_step(scripts: &[Script], script: &Script, index: usize) -> Result<Vec<VariableRow>> {
    let mut fields = script.fields(index, &BTreeMap::new());
    let mut rows = Vec::new();
    if fields.items("/providers").is_empty() && fields.items("/clusters").is_empty() {
        return Ok(rows);
    }
    fill_in_clusters(&mut fields);
    let step = script.typed(index, &fields)?;
    let origins = Origins::new(step.catalog_settings());
    let catalog = origins.catalog().await?;
    let named = named_providers(&step, scripts);
    let chosen = releases(
        catalog,
        ProviderEntry::check_all(&step.providers)
            .map_err(|error| needs_value(error, &fields["providers"]))?,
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
        view: None,
        chosen: &chosen,
        named,
        installed: OnceCell::new(),
    };
    for entry in ClusterEntry::check_all(&step.clusters)
        .map_err(|error| needs_value(error, &fields["clusters"]))?
    {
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

fn rows_of(used_by: &str, text: &Text, given: &Variables, built_in: &Values) -> Vec<VariableRow> {
    let row = |variable: Variable| {
        let default = built_in.get(&variable.name).cloned().or(variable.default);
        let set = given.get(&variable.name).is_some();
        VariableRow {
            used_by: used_by.into(),
            name: variable.name,
            required: default.is_none(),
            default,
            set,
        }
    };
    text.variables().into_iter().map(row).collect()
}

/// For an error in `field`, which may be that a template is still open.
fn needs_value(error: anyhow::Error, field: &Value) -> anyhow::Error {
    if !has_template(&field.to_string()) {
        return error;
    }
    Problem::new(Problem::of(&error).message)
        .hint("give its value with `--param` or `--set`")
        .into()
}

/// Those of `step`, then those of the other steps, as far as they can be read.
fn named_providers(step: &StepFields, scripts: &[Script]) -> Vec<Provider> {
    let mut entries = step.providers.clone();
    for script in scripts {
        for index in 0..script.step_count() {
            if let Ok(other) = script.typed(index, &script.fields(index, &BTreeMap::new())) {
                entries.extend(other.providers);
            }
        }
    }
    entries.iter().flat_map(ProviderEntry::check).collect()
}
