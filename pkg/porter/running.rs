//! The values of templates in a bundle that Porter is running. Porter fills in only `porter.yaml`, so for an included
//! file they are looked up where Porter finds them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::bundle::{is_file_parameter, variable_of};
use super::images::{RELOCATION_MAPPING, references_to};
use super::input::Input;
use super::invocation::{bundle_json, variable};
use super::template_values::{Outputs, TemplateValues};
use crate::object::{Fields, secrets};
use crate::os;
use crate::transform::ImageRef;

const OUTPUTS_VARIABLE: &str = "KUBERNETES_MIXIN_OUTPUTS";
const OUTPUTS_FOLDER: &str = "/cnab/app/porter/outputs";
/// With the version of the format: a file for each output.
const KEPT_FOLDER: &str = ".kubernetes-v1";
const DEPENDENCIES: &str = "dependencies";
pub const DEPENDENCY_ADVICE: &str =
    "take a dependency's output as a parameter, with `source: {dependency: NAME, output: NAME}`";

/// Outside a bundle, there are none but `env.…`.
pub fn values(action: &str) -> Result<TemplateValues> {
    let bundle = bundle_json();
    if bundle.is_null() {
        return TemplateValues::new(&Value::Null);
    }
    let manifest = Input::default_file().map(|path| Input::read(Some(path)));
    let manifest = manifest.transpose()?.map(|input| input.value);
    let mut values = TemplateValues::new(&manifest.unwrap_or_default())?;
    for key in ["name", "version", "description", "custom"] {
        values.set_value(format!("bundle.{key}"), &bundle[key]);
    }
    for key in ["name", "namespace", "id"] {
        let value = variable(&variable_of(&format!("porter-installation-{key}")));
        values.set(format!("installation.{key}"), value.unwrap_or_default());
    }
    for (name, parameter) in entries(&bundle["parameters"]) {
        if applies_to(parameter, action) {
            let schema = &bundle["definitions"][parameter.text("/definition")];
            values.set_parameter(name, schema, value_at(&parameter["destination"]));
        }
    }
    for (name, credential) in entries(&bundle["credentials"]) {
        values.set(format!("bundle.credentials.{name}"), value_at(credential));
    }
    add_images(&bundle, &mut values)?;
    for dependency in fs::read_dir(DEPENDENCIES).into_iter().flatten().flatten() {
        let alias = dependency.file_name().to_string_lossy().into_owned();
        let described = read_json(&dependency.path().join("bundle.json"))?;
        for key in ["name", "version", "description"] {
            let text = described[key].as_str().unwrap_or_default();
            values.set(format!("bundle.dependencies.{alias}.{key}"), text);
        }
    }
    Ok(values)
}

/// Whether a parameter, credential or output is there in `action`.
pub fn applies_to(declared: &Value, action: &str) -> bool {
    let actions = declared.items("/applyTo");
    actions.is_empty() || actions.iter().any(|listed| listed == action)
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn value_at(place: &Value) -> String {
    if is_file_parameter(place) {
        return place.text("/path").into();
    }
    variable(place.text("/env")).unwrap_or_default()
}

/// Null where there is no such file.
fn read_json(path: &Path) -> Result<Value> {
    let failed = || format!("cannot read `{}`", path.display());
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
        bytes => serde_json::from_slice(&bytes.with_context(failed)?).with_context(failed),
    }
}

/// Each image where it is now.
fn add_images(bundle: &Value, values: &mut TemplateValues) -> Result<()> {
    let mapping = read_json(RELOCATION_MAPPING.as_ref())?;
    let installer = bundle.text("/invocationImages/0/image");
    let relocated = mapping[installer].as_str();
    values.set("bundle.installerImage", relocated.unwrap_or(installer));
    for (alias, image) in entries(&bundle["images"]) {
        values.set(
            format!("bundle.images.{alias}.digest"),
            image.text("/contentDigest"),
        );
        let built = image.text("/image");
        for text in [built].into_iter().chain(mapping[built].as_str()) {
            let place = ImageRef::parse(text)
                .with_context(|| format!("the image `{alias}` is not at a valid reference"))?;
            for (reference, text) in references_to(alias, &place) {
                values.set(reference, text);
            }
        }
    }
    Ok(())
}

/// The outputs of the action's earlier steps, and those of earlier actions that Porter passes in. Of another mixin's,
/// Porter leaves on disk only those that the bundle declares.
pub fn earlier_outputs() -> Outputs {
    let bundle = bundle_json();
    let mut outputs = Outputs::new();
    if bundle.is_null() {
        return outputs;
    }
    let read = |path: &Path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
    for file in fs::read_dir(kept_folder()).into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        outputs.extend(read(&file.path()).map(|value| (name, value)));
    }
    for (name, declared) in entries(&bundle["outputs"]) {
        let collected = read(declared.text("/path").as_ref());
        let passed_in = std::env::var(variable_of(&format!("porter-{name}-output"))).ok();
        let value = match collected.or(outputs.remove(name)) {
            Some(value) if !value.is_empty() => Some(value),
            empty => passed_in.or(empty),
        };
        outputs.extend(value.map(|value| (name.clone(), value)));
    }
    for (name, value) in &outputs {
        // Porter too takes an output for sensitive unless the bundle says otherwise.
        let declared = &bundle["outputs"][name];
        if declared.is_null() || super::invocation::is_write_only(&bundle, declared) {
            secrets::known().learn(value);
        }
    }
    outputs
}

/// The folder from which Porter collects outputs, if one is named.
pub fn named_outputs_folder() -> Option<PathBuf> {
    variable(OUTPUTS_VARIABLE).map(PathBuf::from)
}

/// Porter deletes the files in that folder after each step, and passes over subfolders.
fn kept_folder() -> PathBuf {
    let revision = variable("CNAB_REVISION").unwrap_or_default();
    let outputs = named_outputs_folder().unwrap_or(OUTPUTS_FOLDER.into());
    outputs.join(format!("{KEPT_FOLDER}-{}", hex::encode(revision)))
}

/// Gives an output to Porter, and keeps a copy for the files that later steps include.
pub fn hand_over(name: &str, value: &[u8]) -> Result<()> {
    let folder = named_outputs_folder().unwrap_or(OUTPUTS_FOLDER.into());
    let write = || -> io::Result<()> {
        // Written in place: Porter takes every file in the folder for an output, a temporary one too.
        fs::create_dir_all(&folder)?;
        let mut file = fs::File::create(folder.join(name))?;
        os::set_mode(&file, 0o660)?;
        io::Write::write_all(&mut file, value)?;
        if bundle_json().is_null() {
            return Ok(());
        }
        os::write_file(&kept_folder().join(name), value, 0o600)
    };
    write().with_context(|| {
        let folder = folder.display();
        format!("cannot write to `{folder}`; `{OUTPUTS_VARIABLE}` names another folder")
    })
}

/// How a bundle gets Porter to pass on what `reference` stands for.
pub fn advice(reference: &str, action: &str) -> String {
    let mut parts = reference.split('.').skip(1);
    match (parts.next(), parts.next()) {
        _ if bundle_json().is_null() => {
            "run the bundle with Porter, or with `-f porter.yaml`".into()
        }
        (Some("outputs"), Some(name)) => output_advice(name),
        (Some("dependencies"), _) => DEPENDENCY_ADVICE.into(),
        _ => format!("declare it in porter.yaml, with no `applyTo` that leaves out `{action}`"),
    }
}

pub fn output_advice(name: &str) -> String {
    format!(
        "declare another mixin's output under `outputs` in porter.yaml; take an earlier action's as a \
         parameter, with `source: {{output: {name}}}`"
    )
}
