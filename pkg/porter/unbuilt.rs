//! A whole `porter.yaml`, set up as Porter would, for running steps with no image built.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::bundle::{is_file_parameter, text_of, variable_of};
use super::input::Input;
use super::invocation::Selection;
use super::template_values::TemplateValues;
use crate::error::Problem;
use crate::object::Fields;
use crate::settings::nearest;

pub struct Bundle {
    folder: PathBuf,
    /// The variables that Porter would set for parameters and credentials, each with whether the user gave its value.
    variables: Vec<(String, String, bool)>,
}

/// What the process must take on before it runs a bundle's steps.
pub struct BundleEnvironment {
    /// The working folder.
    pub folder: PathBuf,
    /// Each can be set.
    pub variables: Vec<(String, OsString)>,
}

impl Bundle {
    pub fn environment(&self) -> Result<BundleEnvironment> {
        let mut variables: BTreeMap<String, OsString> = BTreeMap::new();
        for (name, value, is_passed) in &self.variables {
            let is_valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
            if is_valid && (*is_passed || std::env::var_os(name).is_none()) {
                variables.insert(name.clone(), value.into());
            }
        }
        // These are relative to where the command was typed.
        for name in [
            "KUBECONFIG",
            "KUBERNETES_MIXIN_CACHE",
            "KUBERNETES_MIXIN_OUTPUTS",
            "SSL_CERT_FILE",
        ] {
            if let Some(paths) = variables.remove(name).or_else(|| std::env::var_os(name)) {
                let anchored =
                    std::env::split_paths(&paths).filter_map(|path| std::path::absolute(path).ok());
                variables.insert(name.into(), std::env::join_paths(anchored)?);
            }
        }
        Ok(BundleEnvironment {
            folder: self.folder.clone(),
            variables: variables.into_iter().collect(),
        })
    }

    /// With the values of its templates.
    pub fn new(input: &Input, selection: &Selection) -> Result<(Self, TemplateValues)> {
        let (document, parameters) = (&input.value, &selection.parameters);
        let declared = document.items("/parameters");
        let names = || declared.iter().map(|parameter| parameter.text("/name"));
        if let Some((name, _)) = parameters
            .iter()
            .find(|(name, _)| !names().any(|declared| declared == name))
        {
            let hint = nearest(name, names()).map_or(
                "`--set PATH=VALUE` gives any other reference".into(),
                |near| format!("did you mean `{near}`?"),
            );
            bail!(Problem::new(format!("`{}` has no parameter `{name}`", input.name)).hint(hint));
        }
        let mut values = TemplateValues::new(document)?;
        let mut variables = Vec::new();
        for parameter in declared {
            let (name, path) = (parameter.text("/name"), parameter.text("/path"));
            let passed = parameters
                .iter()
                .rfind(|(given, _)| given == name)
                .map(|(_, value)| value.clone());
            let is_passed = passed.is_some();
            let is_file = is_file_parameter(parameter);
            let value = match passed {
                Some(local) if is_file => Some(std::path::absolute(local)?.display().to_string()),
                None if is_file => Some(path.to_owned()),
                passed => passed.or_else(|| text_of(&parameter["default"])),
            };
            let Some(value) = value else { continue };
            if !is_file {
                let derived = || variable_of(name);
                variables.push((
                    parameter["env"].as_str().map_or_else(derived, Into::into),
                    value.clone(),
                    is_passed,
                ));
            }
            values.set_parameter(name, parameter, value);
        }
        if let Some(installation) = &selection.installation {
            let (namespace, name) = installation.split_once('/').unwrap_or(("", installation));
            values.set("installation.namespace", namespace);
            values.set("installation.name", name);
        }
        for (reference, value) in &selection.references {
            values.set(reference, value);
        }
        for credential in document.items("/credentials") {
            let value = values.get(&format!("bundle.credentials.{}", credential.text("/name")));
            variables.extend(
                credential["env"]
                    .as_str()
                    .zip(value)
                    .map(|(name, value)| (name.into(), value.into(), true)),
            );
        }
        let folder = input.folder()?;
        Ok((Self { folder, variables }, values))
    }
}
