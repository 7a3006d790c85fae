//! What a run is told about itself besides its steps: whose it is, and which of its values are sensitive.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::bundle;
use crate::kubectl::Target;
use crate::object::Fields;

/// A larger file is data rather than a credential.
const LARGEST_FILE: u64 = 1 << 20;

/// What the command line says about the steps to take.
#[derive(Clone, Default)]
pub struct Selection {
    /// Default: the payload's only action, or a bundle's `install`.
    pub action: Option<String>,
    pub installation: Option<String>,
    /// Every step is read as if it had `status: true`, and a bundle's default action is `status` if it has one.
    pub is_status: bool,
    pub parameters: Vec<(String, String)>,
    /// Files of values for the parameters that are not given one by one.
    pub parameter_sets: Vec<PathBuf>,
    /// For the steps that name no cluster of their own.
    pub target: Target,
    /// Values for any other reference, by its path.
    pub references: Vec<(String, String)>,
}

pub struct Invocation {
    /// `NAME`, or `NAMESPACE/NAME` with Porter's namespace, as Porter or `--installation` gives it.
    pub installation: Option<String>,
    /// Porter's id for it.
    pub installation_id: Option<String>,
    /// The name in a `porter.yaml`, which Porter too takes for an installation that is given none.
    pub bundle: Option<String>,
    /// The values of sensitive parameters and of credentials.
    pub sensitive: Vec<String>,
    /// The names of the outputs that a `porter.yaml` declares sensitive.
    pub sensitive_outputs: Vec<String>,
}

impl Invocation {
    /// `document` is a `porter.yaml` or Porter's payload.
    pub fn new(document: &Value, selection: &Selection) -> Self {
        let is_bundle = super::input::is_bundle(document);
        let sensitive_outputs = document
            .items("/outputs")
            .iter()
            .filter(|output| output["sensitive"] == true);
        let given = selection.installation.clone().or_else(porters_installation);
        Self {
            installation: given.map(|name| name.trim_start_matches('/').to_owned()),
            installation_id: variable("PORTER_INSTALLATION_ID"),
            sensitive_outputs: sensitive_outputs
                .map(|output| output.text("/name").into())
                .collect(),
            bundle: if is_bundle {
                document["name"].as_str().map(Into::into)
            } else {
                variable("CNAB_BUNDLE_NAME")
            },
            sensitive: if is_bundle {
                sensitive_in_manifest(document, selection)
            } else {
                sensitive_in_image()
            },
        }
    }
}

/// The CNAB description of the running bundle; null outside one.
pub fn bundle_json() -> Value {
    let path = variable("KUBERNETES_MIXIN_BUNDLE_JSON").unwrap_or("/cnab/bundle.json".into());
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn porters_installation() -> Option<String> {
    let Some(name) = variable("PORTER_INSTALLATION_NAME") else {
        return variable("CNAB_INSTALLATION_NAME");
    };
    Some(format!(
        "{}/{name}",
        variable("PORTER_INSTALLATION_NAMESPACE").unwrap_or_default()
    ))
}

fn sensitive_in_image() -> Vec<String> {
    let bundle = bundle_json();
    let declared = |section: &str| {
        bundle[section]
            .as_object()
            .into_iter()
            .flat_map(|entries| entries.values())
    };
    let is_sensitive =
        |one: &&Value| bundle["definitions"][one.text("/definition")]["writeOnly"] == true;
    let parameters = declared("parameters")
        .filter(is_sensitive)
        .map(|parameter| &parameter["destination"]);
    // Porter has put those of earlier steps at their paths.
    let outputs = declared("outputs").filter(is_sensitive);
    let values = |place: &Value| [variable(place.text("/env")), content(place.text("/path"))];
    parameters
        .chain(outputs)
        .chain(declared("credentials"))
        .flat_map(values)
        .flatten()
        .collect()
}

fn sensitive_in_manifest(document: &Value, selection: &Selection) -> Vec<String> {
    let parameters = document
        .items("/parameters")
        .iter()
        .filter(|parameter| parameter["sensitive"] == true);
    let credentials = document.items("/credentials").iter();
    let mut values = Vec::new();
    for (section, declared) in parameters
        .map(|one| ("parameters", one))
        .chain(credentials.map(|one| ("credentials", one)))
    {
        let name = declared.text("/name");
        let reference = format!("bundle.{section}.{name}");
        let passed = selection
            .parameters
            .iter()
            .filter(|(given, _)| section == "parameters" && given == name);
        let set = selection
            .references
            .iter()
            .filter(|(given, _)| *given == reference);
        let given = passed.chain(set).map(|(_, value)| value.clone());
        if bundle::is_file_parameter(declared) {
            values.extend(
                given
                    .chain([declared.text("/path").to_owned()])
                    .filter_map(|path| content(&path)),
            );
        } else {
            let others = [
                bundle::text_of(&declared["default"]),
                variable(declared.text("/env")),
            ];
            for value in given.chain(others.into_iter().flatten()) {
                if declared["type"] == "object" {
                    values.extend(fields_of(&value));
                }
                values.push(value);
            }
        }
    }
    values
}

/// The texts in a JSON object, each of which a template can take alone.
fn fields_of(text: &str) -> Vec<String> {
    let object: Map<String, Value> = serde_json::from_str(text).unwrap_or_default();
    let texts = object.values().flat_map(|field| match field {
        Value::String(text) => vec![text.clone()],
        other => fields_of(&other.to_string()),
    });
    texts.collect()
}

fn content(path: &str) -> Option<String> {
    let file = Path::new(path).metadata().ok()?;
    (file.is_file() && file.len() <= LARGEST_FILE).then(|| std::fs::read_to_string(path).ok())?
}
