//! Reads a `clusterctl.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use super::images::is_providers_key;
use super::loose::Loose;
use super::repository::{self, Hosts, Place};
use super::settings::CertManagerRelease;
use super::{Document, Images, Label, Version};
use crate::capi::variables::{Text, Values, Variables};
use crate::{event, yaml};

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
        let settings = yaml::parse_settings(first_document(&document.text()?), &document.source)?;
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
        let mut config = Self::default();
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            let setting = Loose::new(key, value);
            match key.to_lowercase().as_str() {
                "providers" => {
                    for entry in setting.items() {
                        config.add_provider(&entry, environment)?;
                    }
                }
                "images" => config.images = images(&setting)?,
                "overridesfolder" => {
                    let folder = setting.text()?.map(|it| expand(key, &it, environment));
                    config.overrides_folder = folder.transpose()?.map(Into::into);
                }
                "cert-manager" => config.set_cert_manager(&setting, environment)?,
                // A list or a map is no variable.
                _ => {
                    if let Ok(text) = setting.text() {
                        config
                            .variables
                            .insert(key.clone(), text.unwrap_or_default());
                    }
                }
            }
        }
        Ok(config)
    }

    fn add_provider(&mut self, entry: &Loose, environment: &Values) -> Result<()> {
        let path = &entry.path;
        let required = |name| {
            let text = entry.field(name)?;
            text.with_context(|| format!("`{path}` has no `{name}`"))
        };
        let (name, kind, url) = (required("name")?, required("type")?, required("url")?);
        let kind = kind.parse().with_context(|| format!("`{path}.type`"))?;
        let label = Label::new(kind, &name).with_context(|| format!("`{path}.name`"))?;
        let url = expand(&format!("{path}.url"), &url, environment)?;
        self.urls.insert(label, url);
        Ok(())
    }

    fn set_cert_manager(&mut self, setting: &Loose, environment: &Values) -> Result<()> {
        let version = setting.field("version")?;
        Version::pinned(version.as_deref()).context("`cert-manager.version`")?;
        let url = setting.field("url")?;
        let url = url.map(|url| expand("cert-manager.url", &url, environment));
        self.cert_manager = CertManagerRelease {
            version,
            url: url.transpose()?,
        };
        let external = setting.field("externallyprovisioned")?.unwrap_or_default();
        self.cert_manager_is_external = match external.to_lowercase().as_str() {
            "true" | "t" | "1" => true,
            "false" | "f" | "0" | "" => false,
            _ => bail!("`cert-manager.externallyProvisioned` must be `true` or `false`"),
        };
        if let Some(timeout) = setting.field("timeout")? {
            self.cert_manager_timeout = humantime::parse_duration(&timeout).ok();
            if self.cert_manager_timeout.is_none() {
                event::warn(
                    "`cert-manager.timeout` is no duration such as `10m`, and is passed over",
                );
            }
        }
        Ok(())
    }
}

/// A change is checked when its provider is rendered, since the file may serve others too.
fn images(setting: &Loose) -> Result<Images> {
    let mut changes = Map::new();
    for (key, change) in setting.entries()? {
        if !is_providers_key(&key) {
            event::warn(format_args!(
                "`{}` changes no image, since it names no label such as `infrastructure-aws`",
                change.path
            ));
            continue;
        }
        let mut parts = Map::new();
        for part in ["repository", "name", "tag", "digest"] {
            parts.insert(part.into(), change.field(part)?.into());
        }
        // clusterctl has no `digest`, so its users pin one in the tag.
        let tag = change.field("tag")?.unwrap_or_default();
        if let Some((tag, digest)) = tag.split_once('@') {
            parts.extend([("tag".into(), tag.into()), ("digest".into(), digest.into())]);
        }
        changes.insert(key, parts.into());
    }
    Ok(serde_json::from_value(changes.into())?)
}

/// As in clusterctl, a variable that is not set is empty: the setting may be one that nothing uses here.
fn expand(path: &str, text: &str, environment: &Values) -> Result<String> {
    let text = Text::parse(&format!("`{path}`"), text)?;
    let empty = text.variables().into_iter();
    let empty: Values = empty.map(|it| (it.name, String::new())).collect();
    let variables = Variables::default().overridden_by(environment);
    text.substitute(&variables.falling_back_to(&empty))
}

/// clusterctl reads no further.
fn first_document(text: &str) -> &str {
    let (mut end, mut has_begun) = (0, false);
    for line in text.split_inclusive('\n') {
        let word = line.split(char::is_whitespace).next();
        if has_begun && matches!(word, Some("---" | "...")) {
            break;
        }
        has_begun |= !line.trim().is_empty() && !line.trim_start().starts_with(['#', '%']);
        end += line.len();
    }
    &text[..end]
}

#[cfg(test)]
mod tests;
