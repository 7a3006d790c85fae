//! Where a step's files come from: its `repository` and `clusterctlConfig`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use crate::capi::provider::{Catalog, CatalogSettings, Gaps, variables};
use crate::error::Problem;
use crate::manifest;
use crate::porter::{Script, Step};
use crate::settings::{Templates, given, has_template};

pub struct Origins {
    settings: CatalogSettings,
    catalog: OnceCell<Catalog>,
    /// By manifest URL.
    copies: HashMap<String, Vec<u8>>,
}

impl Origins {
    /// Reads nothing, unless the step has manifest URLs for its `repository` to serve.
    pub async fn open(step: &Step) -> Result<Self> {
        let mut origins = Self::of(step);
        let urls = manifest::urls(&step.manifests);
        if given(&step.repository).is_some() && !urls.is_empty() {
            origins.copies = origins.catalog().await?.local_copies(&urls).await?;
        }
        Ok(origins)
    }

    /// Without the copies of manifests.
    pub(super) fn of(step: &Step) -> Self {
        Self {
            settings: settings_of(step),
            catalog: OnceCell::new(),
            copies: HashMap::new(),
        }
    }

    /// Opened on first use.
    pub async fn catalog(&self) -> Result<&Catalog> {
        self.catalog
            .get_or_try_init(async || {
                Catalog::open(&self.settings, &variables::environment()).await
            })
            .await
    }

    /// The vendored copy of a manifest URL.
    pub fn local_copy(&self, url: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.copies.get(url).cloned())
    }
}

pub fn settings_of(step: &Step) -> CatalogSettings {
    CatalogSettings {
        clusterctl_config: step.clusterctl_config.clone(),
        repository: step.repository.clone(),
        gaps: Gaps::Refused,
        cert_manager: step.cert_manager.clone(),
        images: step.images.clone(),
        variables: step.variables.clone().unwrap_or_default(),
    }
}

/// The steps of a script, reduced to `sources` and to what says where their files are. A template that has no value
/// is an error there, and is dropped elsewhere.
pub fn readable_steps(script: &Script, sources: &[&str]) -> Result<Vec<Step>> {
    let read = |index: usize| {
        let Value::Object(mut fields) = script.fields(index, &BTreeMap::new()) else {
            return Ok(Step::default());
        };
        reduce(&mut fields, sources);
        let may_stay_open =
            |key: &str| ["kubeConfig", "context", "kustomize", "recursive"].contains(&key);
        for (key, value) in fields.iter().filter(|(key, _)| !may_stay_open(key)) {
            // A path is in the bundle whatever its name, but an entry that starts with a template may be a URL.
            let matters = |text: &str| {
                key != "manifests" || manifest::is_url(text) || text.starts_with(['$', '{'])
            };
            if let Some(reference) = open_reference(value, &matters) {
                bail!(
                    Problem::new(format!(
                        "`{}` step {}: `{key}` needs a value for `{reference}`",
                        script.action,
                        index + 1
                    ))
                    .hint("give it with `--param` or `--set`")
                );
            }
        }
        script.step(index, &fields.into(), Templates::Unrendered)
    };
    (0..script.len()).map(read).collect()
}

fn reduce(fields: &mut Map<String, Value>, sources: &[&str]) {
    const CONTEXT: [&str; 6] = [
        "clusterctlConfig",
        "certManager",
        "repository",
        "variables",
        "kubeConfig",
        "context",
    ];
    const LOCATING: [&str; 8] = [
        "name",
        "version",
        "url",
        "sha256",
        "provider",
        "flavor",
        "template",
        "variables",
    ];
    let is_open = |value: &Value| value.as_str().is_some_and(has_template);
    let close_variables = |fields: &mut Map<String, Value>| match fields.get_mut("variables") {
        Some(Value::Object(variables)) => variables.retain(|_, value| !is_open(value)),
        _ => _ = fields.remove("variables"),
    };
    let is_source = |key: &str| {
        sources.contains(&key)
            || (["kustomize", "recursive"].contains(&key) && sources.contains(&"manifests"))
    };
    fields.retain(|key, value| {
        is_source(key)
            || (CONTEXT.contains(&key.as_str()) && !(key == "repository" && is_open(value)))
    });
    if !["providers", "clusters"]
        .iter()
        .any(|key| fields.contains_key(*key))
    {
        fields.retain(|key, _| key != "clusterctlConfig" && key != "certManager");
    }
    close_variables(fields);
    for key in ["providers", "clusters"] {
        let entries = fields
            .get_mut(key)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for (index, entry) in entries.filter_map(Value::as_object_mut).enumerate() {
            close_variables(entry);
            // These only tell entries apart.
            let identity = if key == "clusters" {
                "name"
            } else {
                "namespace"
            };
            if let Some(value) = entry.get_mut(identity).filter(|value| is_open(value)) {
                *value = format!("entry-{index}").into();
            }
            entry.retain(|field, value| LOCATING.contains(&field.as_str()) || !is_open(value));
        }
    }
}

/// The first template in a text that `matters`. The text around it is left out, since a URL may hold credentials.
fn open_reference<'a>(value: &'a Value, matters: &dyn Fn(&str) -> bool) -> Option<&'a str> {
    match value {
        Value::String(text) if matters(text) => {
            let rest = &text[text.find("${").or(text.find("{{"))?..];
            Some(
                rest.split('}')
                    .next()?
                    .trim_start_matches(['$', '{'])
                    .trim(),
            )
        }
        Value::Array(items) => items.iter().find_map(|item| open_reference(item, matters)),
        Value::Object(fields) => fields
            .values()
            .find_map(|field| open_reference(field, matters)),
        _ => None,
    }
}
