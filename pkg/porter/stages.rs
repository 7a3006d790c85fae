//! The ordinary steps that a cluster's `manifests` and `selfManaged` stand for.

use serde_json::{Value, json};

use super::fields::StepFields;
use super::findings::Findings;
use super::meaning::Interpretation;
use super::step::{ClusterSetup, SelfManaged, Step};
use crate::capi::lifecycle::{self, Role};
use crate::capi::pivot::{Destination, Move};
use crate::capi::template::ClusterEntry;
use crate::settings::{Templates, given};
use crate::source::{ActionName, Work};
use crate::transform::Only;
use crate::yaml::as_texts;

/// Adds them to `step`, which `meant` gave.
pub fn add(step: &mut Step, meant: Interpretation<'_>) {
    let fields = StepFields {
        dry_run: Some(step.is_dry_run),
        if_unreachable: None,
        ..meant.fields.clone()
    };
    let stages = Stages {
        fields: &fields,
        written: meant.written,
        action: meant.action,
        templates: meant.templates,
    };
    let managing_itself = fields.clusters.iter().find_map(|entry| {
        let settings = entry.self_managed.as_ref()?;
        Some((entry, settings.kube_config.as_str()))
    });
    if let Some((entry, kubeconfig)) = managing_itself {
        stages.check(step, kubeconfig, meant.findings);
        step.self_managed = Some(Box::new(stages.self_managed(entry, kubeconfig)));
    } else if !matches!(step.work, Work::Remove(_)) {
        let entries = fields.clusters.iter();
        step.setups = entries.map(|entry| stages.setup(entry)).collect();
        step.setups.retain(|setup| setup.manifests.is_some());
    }
}

struct Stages<'a> {
    fields: &'a StepFields,
    written: &'a Value,
    action: &'a ActionName,
    templates: Templates,
}

impl Stages<'_> {
    fn check(&self, step: &Step, kubeconfig: &str, findings: &mut Findings) {
        let needs_providers =
            (self.action.is_install() || self.action.is_uninstall()) && !step.is_status();
        let is_open =
            self.templates == Templates::Unrendered && self.written["providers"].is_string();
        let faults = [
            (
                kubeconfig.is_empty(),
                "`selfManaged.kubeConfig` is empty; name the file that is to keep the kubeconfig",
            ),
            (
                given(&self.fields.kube_config) == Some(kubeconfig),
                "`selfManaged.kubeConfig` is also the step's `kubeConfig`, which names the \
                 bootstrap cluster; remove the step's",
            ),
            (
                self.fields.clusters.len() > 1,
                "a `selfManaged` cluster must be the only one of its step; give the others a later \
                 step, whose `kubeConfig` is that cluster's",
            ),
            (
                needs_providers && self.fields.providers.is_empty() && !is_open,
                "`selfManaged` needs the step's `providers`, to put them where the cluster moves",
            ),
        ];
        for (applies, message) in faults {
            if applies {
                findings.errors.push(message.into());
            }
        }
    }

    fn self_managed(&self, entry: &ClusterEntry, kubeconfig: &str) -> SelfManaged {
        // The two kubeconfigs need not agree on a default.
        let named = given(&entry.namespace).or(self.fields.namespace());
        let namespace = named.unwrap_or("default");
        let mut entry = entry.clone();
        entry.namespace = Some(namespace.into());
        let whole = StepFields {
            clusters: vec![entry.clone()],
            ..self.fields.clone()
        };
        let mut management = self.derive(self.action, &whole);
        management.setups.push(ClusterSetup {
            is_management_cluster: true,
            ..self.setup(&entry)
        });
        let mut creation = self.on_bootstrap(StepFields {
            wait_for: None,
            outputs: Vec::new(),
            ..whole.clone()
        });
        creation.setups.push(ClusterSetup {
            kubeconfig: Some(kubeconfig.into()),
            ..self.setup(&entry)
        });
        // Each meets all of the step's images, and a run has at most one of them.
        for step in [&mut creation, &mut management] {
            step.transforms.images.is_for_a_part = false;
        }
        let providers = StepFields {
            providers: whole.providers.clone(),
            ..self.bare()
        };
        let moving = StepFields {
            namespace: Some(namespace.into()),
            move_clusters: Some(Move {
                to: Destination::default(),
                clusters: Some(vec![entry.name.clone()]),
            }),
            ..self.bare()
        };
        let deletion = StepFields {
            providers: Vec::new(),
            ..whole.clone()
        };
        SelfManaged {
            cluster: lifecycle::cluster_id(namespace, &entry.name),
            names_namespace: named.is_some(),
            kubeconfig: kubeconfig.into(),
            creation,
            providers: self.providers(providers.clone()),
            moving: self.derive(self.action, &moving),
            adoption: self.derive(self.action, &whole),
            management,
            supplies: whole.has_manifests().then(|| self.supplies(&whole)),
            class_removal: whole.has_manifests().then(|| self.class_removal(&whole)),
            deletion: self.derive(self.action, &deletion),
            provider_removal: self.derive(self.action, &providers),
        }
    }

    fn setup(&self, entry: &ClusterEntry) -> ClusterSetup {
        let mut fields = StepFields {
            description: Some(format!("The manifests of cluster `{}`", entry.name)),
            manifests: entry.manifests.clone(),
            ..self.bare()
        };
        let mut written = self.written.clone();
        if !entry.variables.is_empty() {
            let variables = fields.variables.get_or_insert_default();
            variables.extend(entry.variables.clone());
            written["variables"] = json!(as_texts(variables));
        }
        let stages = Stages {
            written: &written,
            ..*self
        };
        ClusterSetup {
            name: entry.name.clone(),
            namespace: given(&entry.namespace).map(Into::into),
            manifests: fields
                .has_manifests()
                .then(|| stages.derive(self.action, &fields)),
            kubeconfig: None,
            is_management_cluster: false,
        }
    }

    fn providers(&self, fields: StepFields) -> Step {
        let mut step = self.installing(StepFields {
            // On a new cluster, their pods wait for the first machines.
            timeout: fields.timeout.or(Some(lifecycle::TIMEOUT)),
            ..fields
        });
        if let Work::Deploy(deploy) = &mut step.work {
            // Most are for the template.
            deploy.variable_names.clear();
        }
        step
    }

    fn supplies(&self, whole: &StepFields) -> Step {
        let mut step = self.on_bootstrap(self.manifests_of(whole));
        step.transforms.is_create_only = true;
        if let Work::Deploy(deploy) = &mut step.work {
            deploy.manifests.is_partial = true;
        }
        step
    }

    fn class_removal(&self, whole: &StepFields) -> Step {
        let fields = StepFields {
            wait: None,
            apply_set: whole.apply_set.clone(),
            ..self.manifests_of(whole)
        };
        let mut step = self.derive(self.action, &fields);
        step.transforms.only = Some(Only(Role::is_class_or_template));
        if let Work::Remove(remove) = &mut step.work {
            remove.manifests.is_partial = true;
        }
        step
    }

    fn manifests_of(&self, whole: &StepFields) -> StepFields {
        StepFields {
            namespace: whole.namespace.clone(),
            create_namespace: whole.create_namespace,
            manifests: whole.manifests.clone(),
            kustomize: whole.kustomize.clone(),
            selector: whole.selector.clone(),
            ..self.bare()
        }
    }

    fn on_bootstrap(&self, fields: StepFields) -> Step {
        let mut step = self.installing(fields);
        if let Work::Deploy(deploy) = &mut step.work {
            deploy.is_on_bootstrap = true;
        }
        step
    }

    /// In an uninstall too. The next stage needs the controllers.
    fn installing(&self, fields: StepFields) -> Step {
        let fields = StepFields {
            wait: None,
            ..fields
        };
        self.derive(&ActionName("install".into()), &fields)
    }

    /// How the step does things, without what it does them to.
    fn bare(&self) -> StepFields {
        StepFields {
            namespace: None,
            create_namespace: None,
            manifests: Vec::new(),
            kustomize: Vec::new(),
            selector: None,
            prune: None,
            apply_set: None,
            providers: Vec::new(),
            clusters: Vec::new(),
            wait_for: None,
            outputs: Vec::new(),
            ..self.fields.clone()
        }
    }

    /// What is wrong with the fields has been found in the whole step.
    fn derive(&self, action: &ActionName, fields: &StepFields) -> Step {
        let mut step = Interpretation {
            fields,
            written: self.written,
            action,
            templates: self.templates,
            findings: &mut Findings::default(),
        }
        .step();
        step.transforms.images.is_for_a_part = true;
        step
    }
}
