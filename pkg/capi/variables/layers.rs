//! Where a variable's value comes from.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::yaml::Usage;

/// Values by variable name.
pub type Values = BTreeMap<String, String>;

/// Porter puts every parameter in the environment, so these would be picked up by accident.
const NEVER_FROM_ENVIRONMENT: [&str; 2] = ["CLUSTER_NAME", "NAMESPACE"];

/// The process's environment, less what is not Unicode.
pub fn environment() -> Values {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// The values in force for one provider or cluster. It has no `Debug`, since many are credentials.
#[derive(Clone, Default)]
pub struct Variables {
    given: Values,
    environment: Values,
    /// Keyed by `config_key`.
    config: Values,
    stored: Values,
    usage: Arc<Mutex<Usage>>,
}

impl Variables {
    /// The step's `variables` win over a non-empty environment variable, and that over `clusterctlConfig`.
    pub fn new(step: &Values, environment: &Values, config: &Values) -> Self {
        let mut environment = environment.clone();
        environment.retain(|name, value| {
            !value.is_empty() && !NEVER_FROM_ENVIRONMENT.contains(&name.as_str())
        });
        let config = config
            .iter()
            .map(|(name, value)| (config_key(name), value.clone()))
            .collect();
        Self {
            given: step.clone(),
            environment,
            config,
            ..Self::default()
        }
    }

    /// With `values` above all others, as an entry's `variables` and then its fields are.
    pub fn overridden_by(&self, values: &Values) -> Self {
        let mut variables = self.clone();
        variables.given.extend(values.clone());
        variables
    }

    /// With `values` below all others so far, as what an earlier run stored is.
    pub fn falling_back_to(&self, values: &Values) -> Self {
        let mut variables = self.clone();
        variables.stored = values.clone().into_iter().chain(variables.stored).collect();
        variables
    }

    /// What has been rendered with these variables, or with any that were derived from them.
    pub fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn note_use(&self, name: String, source: &str) {
        if self.given.contains_key(&name) {
            self.usage().filled.insert(name);
        } else {
            self.usage().open.insert(name, source.to_owned());
        }
    }

    /// What an earlier run stored, whether or not it is still in force.
    pub(super) fn stored(&self, name: &str) -> Option<&str> {
        self.stored.get(name).map(String::as_str)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        (self.given.get(name))
            .or_else(|| self.environment.get(name))
            .or_else(|| self.environment.get(&config_key(name)))
            .or_else(|| self.config.get(&config_key(name)))
            .or_else(|| self.stored.get(name))
            .map(String::as_str)
    }
}

/// `clusterctl.yaml` ignores case, and spells `GITHUB_TOKEN` as `github-token`. clusterctl also looks for `${my_var}`
/// in the environment under this name.
fn config_key(name: &str) -> String {
    name.to_uppercase().replace('-', "_")
}
