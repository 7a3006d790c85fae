//! What a run is told about itself besides its steps: whose it is, and which of its values are sensitive.

use std::path::{Path, PathBuf};

use serde_json::Value;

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
    /// Default: the one that Porter gives a bundle, if any.
    pub relocation_mapping: Option<PathBuf>,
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
    /// The names of the outputs that the bundle declares sensitive.
    pub sensitive_outputs: Vec<String>,
}

impl Invocation {
    /// `document` is a `porter.yaml` or Porter's payload.
    pub fn new(document: &Value, selection: &Selection) -> Self {
        let is_bundle = super::input::is_bundle(document);
        let given = selection.installation.clone().or_else(porters_installation);
        Self {
            installation: given.map(|name| name.trim_start_matches('/').to_owned()),
            installation_id: variable("PORTER_INSTALLATION_ID"),
            sensitive_outputs: sensitive_outputs(document),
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
    let bytes = std::fs::read(bundle_json_path()).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

pub(super) fn bundle_json_path() -> PathBuf {
    variable("KUBERNETES_MIXIN_BUNDLE_JSON").map_or("/cnab/bundle.json".into(), Into::into)
}

pub fn variable(name: &str) -> Option<String> {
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

/// Whether `bundle.json` marks one of its parameters or outputs as sensitive.
pub fn is_write_only(bundle: &Value, declared: &Value) -> bool {
    bundle["definitions"][declared.text("/definition")]["writeOnly"] == true
}

fn sensitive_outputs(document: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for output in document.items("/outputs") {
        if output["sensitive"] == true {
            names.push(output.text("/name").into());
        }
    }
    let bundle = bundle_json();
    for (name, output) in bundle["outputs"].as_object().into_iter().flatten() {
        if is_write_only(&bundle, output) {
            names.push(name.clone());
        }
    }
    names
}

fn sensitive_in_image() -> Vec<String> {
    let bundle = bundle_json();
    let declared = |section: &str| {
        bundle[section]
            .as_object()
            .into_iter()
            .flat_map(|entries| entries.values())
    };
    let is_sensitive = |one: &&Value| is_write_only(&bundle, one);
    let parameters = declared("parameters")
        .filter(is_sensitive)
        .map(|parameter| &parameter["destination"]);
    // Porter has put those of earlier steps at their paths.
    let outputs = declared("outputs").filter(is_sensitive);
    let values = |place: &Value| [variable(place.text("/env")), content(place.text("/path"))];
    let places = parameters.chain(outputs).chain(declared("credentials"));
    let mut all: Vec<String> = places.flat_map(values).flatten().collect();
    for parameter in declared("parameters").filter(is_sensitive) {
        if bundle::is_collection(&bundle["definitions"][parameter.text("/definition")]) {
            all.extend(
                variable(parameter.text("/destination/env"))
                    .iter()
                    .flat_map(|text| fields_of(text)),
            );
        }
    }
    all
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
                if bundle::is_collection(declared) {
                    values.extend(fields_of(&value));
                }
                values.push(value);
            }
        }
    }
    values
}

/// The texts in a JSON object or list, each of which may turn up alone.
fn fields_of(text: &str) -> Vec<String> {
    let (mut texts, mut pending) = (Vec::new(), Vec::from_iter(serde_json::from_str(text)));
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => texts.push(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.into_values()),
            _ => {}
        }
    }
    texts
}

fn content(path: &str) -> Option<String> {
    let file = Path::new(path).metadata().ok()?;
    (file.is_file() && file.len() <= LARGEST_FILE).then(|| std::fs::read_to_string(path).ok())?
}
