//! Reads a `clusterctl.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::repository::{self, Hosts, Place};
use super::settings::CertManagerRelease;
use super::{Document, Images, Label, Version, images};
use crate::capi::variables::{Text, Values, Variables};
use crate::object::Fields;
use crate::yaml;

#[derive(Default)]
pub struct ClusterctlConfig {
    pub urls: BTreeMap<Label, String>,
    pub variables: Values,
    pub images: Images,
    pub overrides_folder: Option<PathBuf>,
    pub cert_manager: CertManagerRelease,
    pub cert_manager_is_external: bool,
    pub cert_manager_timeout: Option<std::time::Duration>,
}

#[derive(Deserialize)]
struct ConfiguredProvider {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    url: String,
}

impl ClusterctlConfig {
    /// `copy` is what `vendor` made of a URL.
    pub async fn load(
        place: &Place,
        copy: Option<Document>,
        hosts: &Hosts,
        environment: &Values,
    ) -> Result<Self> {
        let document = match copy {
            Some(copy) => copy,
            None => repository::fetch(place, hosts).await?,
        };
        let settings = yaml::parse_settings(&document.text()?, &document.source)?;
        let mut config = Self::parse(settings, environment).context(document.source)?;
        if let Place::Path(path) = place {
            config
                .overrides_folder
                .get_or_insert_with(|| path.parent().unwrap_or(Path::new("")).join("overrides"));
        }
        Ok(config)
    }

    fn parse(settings: Value, environment: &Values) -> Result<Self> {
        let fields = match settings {
            Value::Object(fields) => fields,
            Value::Null => Default::default(),
            _ => bail!("it must be a map of settings and variables"),
        };
        let environment = Variables::default().overridden_by(environment);
        let expand = |key: &str, text: &str| {
            Text::parse(&format!("`{key}`"), text)?.substitute(&environment)
        };
        let mut config = Self::default();
        for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
            match key.to_lowercase().as_str() {
                "providers" => {
                    for (index, entry) in read::<Vec<ConfiguredProvider>>(&key, &value)?
                        .iter()
                        .enumerate()
                    {
                        let key = format!("providers[{index}]");
                        let label = entry
                            .kind
                            .parse()
                            .and_then(|kind| Label::new(kind, &entry.name));
                        config.urls.insert(
                            label.with_context(|| format!("`{key}`"))?,
                            expand(&key, &entry.url)?,
                        );
                    }
                }
                "images" => {
                    config.images = read(&key, &value)?;
                    images::check_configured(&config.images)?;
                }
                "overridesfolder" => {
                    config.overrides_folder =
                        Some(expand(&key, &read::<String>(&key, &value)?)?.into());
                }
                "cert-manager" => {
                    let CertManagerRelease { version, url } = read(&key, &value)?;
                    Version::pinned(version.as_deref()).context("`cert-manager.version`")?;
                    let url = url
                        .map(|url| expand("cert-manager.url", &url))
                        .transpose()?;
                    config.cert_manager = CertManagerRelease { version, url };
                    let external = &value["externallyProvisioned"];
                    config.cert_manager_is_external = external == true || external == "true";
                    let timeout = Some(value.text("/timeout")).filter(|text| !text.is_empty());
                    config.cert_manager_timeout = timeout
                        .map(humantime::parse_duration)
                        .transpose()
                        .context("`cert-manager.timeout`")?;
                }
                _ => config
                    .variables
                    .extend(scalar_text(value).map(|text| (key, text))),
            }
        }
        Ok(config)
    }
}

fn read<T: DeserializeOwned>(key: &str, value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).with_context(|| format!("cannot read `{key}`"))
}

fn scalar_text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
