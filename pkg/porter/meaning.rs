//! From a step as typed to the step as meant.

use anyhow::{Context, Result};
use serde_json::Value;

use super::entries::{idle_field, output, owned, wait};
use super::fields::{IfUnreachable, StepFields};
use super::findings::Findings;
use super::step::{ObjectField, OutputSource, Step, StepOutput};
use crate::capi::local::Local;
use crate::capi::provider::{
    InstallSettings, OperatorSetting, ProviderEntry, RemovalSettings, images,
};
use crate::capi::template::ClusterEntry;
use crate::engine::{Method, Options, ReadyRule};
use crate::kubectl::Target;
use crate::object::{Fields, Selector, names};
use crate::settings::{Templates, given, has_template};
use crate::source::{ActionName, Deploy, ManifestSettings, PruneBy, Remove, Work};
use crate::transform::{ChangeCause, Images, PullSecrets, TransformSettings};

pub struct Interpretation<'a> {
    pub fields: &'a StepFields,
    /// What `fields` were read from.
    pub written: &'a Value,
    pub action: &'a ActionName,
    pub templates: Templates,
    pub findings: &'a mut Findings,
}

impl Interpretation<'_> {
    /// A field that cannot be used is left out, with an error unless it only waits for a template's value.
    pub fn step(&mut self) -> Step {
        let fields = self.fields;
        self.check_contradictions();
        let selector = self.accept(
            "selector",
            fields.selector().map(Selector::parse).transpose(),
        );
        if let Some(name) = fields.namespace() {
            self.accept("namespace", names::check_label("`namespace`", name));
        }
        if let Some(name) = fields.apply_set() {
            self.accept("applySet", names::check_subdomain("`applySet`", name));
        }
        let local = fields.local.as_ref().and_then(Local::node);
        if let Some(node) = &local {
            self.accept("local", node.check());
        }
        let is_self_managed = |entry: &ClusterEntry| entry.self_managed.is_some();
        Step {
            local,
            may_go_local: fields.local.is_none() && fields.clusters.iter().any(is_self_managed),
            setups: Vec::new(),
            self_managed: None,
            description: fields.description.clone(),
            target: Target {
                context: owned(&fields.context),
                kubeconfig: given(&fields.kube_config).map(Into::into),
            },
            namespace: owned(&fields.namespace),
            is_dry_run: fields.dry_run.unwrap_or(self.action.is_dry_run()),
            skips_unreachable: fields.if_unreachable == Some(IfUnreachable::Skip),
            work: self.work(),
            options: options(fields),
            catalog: fields.catalog_settings(),
            transforms: TransformSettings {
                selector,
                change_cause: change_cause(fields, self.action),
                images: self.images(),
                pull_secrets: self.accept("pullSecrets", pull_secrets(fields)),
                is_create_only: false,
                only: None,
            },
            waits_for_ready: fields.waits_for_ready(),
            waits: self.accept(
                "waitFor",
                fields.wait_targets().into_iter().map(wait).collect(),
            ),
            ready_when: self.accept("readyWhen", ReadyRule::compile_all(&fields.ready_when)),
            outputs: self.outputs(),
            extension_endpoints: fields.extension_endpoints.clone(),
        }
    }

    fn is_open(&self, key: &str) -> bool {
        self.templates == Templates::Unrendered && has_template(&self.written[key].to_string())
    }

    fn accept<T: Default>(&mut self, key: &str, checked: Result<T>) -> T {
        checked.unwrap_or_else(|error| {
            if !self.is_open(key) {
                self.findings.errors.push(format!("{error:#}"));
            }
            T::default()
        })
    }

    fn check_contradictions(&mut self) {
        let (step, action) = (self.fields, self.action);
        let is_open = |key| self.is_open(key);
        let prunes = step.prune == Some(true);
        let has_set = step.apply_set().is_some();
        let relocations = [
            step.move_clusters.is_some(),
            step.export.is_some(),
            step.import.is_some(),
        ];
        let has_sources = step.has_manifests()
            || has_set
            || step.create_namespace == Some(true)
            || !step.providers.is_empty()
            || !step.clusters.is_empty();
        let is_local = step.local.as_ref().and_then(Local::node).is_some();
        let contradictions = [
            (
                is_local && given(&step.kube_config).or(given(&step.context)).is_some(),
                "`local` and `kubeConfig` or `context` each name the step's cluster; keep one of them",
            ),
            (
                step.force == Some(true) && step.grace_period.is_some_and(|seconds| seconds != 0),
                "`gracePeriod` must be 0 when `force` is true; remove one of them",
            ),
            (
                prunes && step.selector().is_none() && step.has_manifests(),
                "`prune` needs a `selector`; add one, or use `applySet`",
            ),
            (
                prunes && step.is_forced(),
                "`prune` cannot be used with `force` or `gracePeriod: 0`; use `applySet` to prune",
            ),
            (
                prunes && step.server_side == Some(true),
                "`prune` cannot be used with `serverSide`; use `applySet` to prune",
            ),
            (
                prunes && has_set,
                "`prune` and `applySet` both remove objects; keep one of them",
            ),
            (
                has_set
                    && !step.has_manifests()
                    && !action.is_uninstall()
                    && step.status != Some(true)
                    && !is_open("status")
                    && !is_open("manifests")
                    && !is_open("kustomize"),
                "`applySet` has no `manifests` or `kustomize`, which would remove the whole set; \
                 to do that, use it in `uninstall`",
            ),
            (
                relocations.iter().filter(|is_given| **is_given).count() + usize::from(has_sources)
                    > 1,
                "`move`, `export` and `import` each stand alone; give each a step of its own",
            ),
            (
                step.status == Some(true) && relocations.contains(&true),
                "`status` cannot be used with `move`, `export` or `import`; give it a step of its \
                 own",
            ),
        ];
        for (applies, message) in contradictions {
            if applies {
                self.findings.errors.push(message.into());
            }
        }
    }

    fn work(&mut self) -> Work {
        let fields = self.fields;
        let providers = self.accept("providers", ProviderEntry::check_all(&fields.providers));
        if let Some(settings) = &fields.cert_manager {
            self.accept("certManager", settings.check());
        }
        let operator = self.accept("operator", OperatorSetting::check(fields.operator.as_ref()));
        let clusters = self.accept("clusters", ClusterEntry::check_all(&fields.clusters));
        if let Some(settings) = &fields.move_clusters {
            self.accept("move", settings.check());
            return Work::Move(settings.clone());
        }
        if let Some(settings) = &fields.export {
            return Work::Export(settings.clone());
        }
        if let Some(settings) = &fields.import {
            return Work::Import(settings.clone());
        }
        let set = owned(&fields.apply_set);
        let is_status = fields.status == Some(true);
        let creates_namespace = fields.create_namespace == Some(true);
        let has_sources = fields.has_manifests()
            || creates_namespace
            || set.is_some()
            || !providers.is_empty()
            || !clusters.is_empty();
        if !has_sources && (!is_status || fields.wait_targets().is_empty()) {
            return Work::Nothing;
        }
        let manifests = ManifestSettings {
            entries: fields.manifests.clone(),
            kustomize: fields.kustomize.clone(),
            recursive: fields.recursive,
            is_partial: false,
            // An empty parameter may have been meant to give them.
            variables: self
                .written
                .get("variables")
                .or(self.written.get("variablesFrom"))
                .map(|_| fields.variables.clone().unwrap_or_default()),
            selector: fields.selector().map(Into::into),
        };
        let providers = Some(providers).filter(|providers| !providers.is_empty());
        if self.action.is_uninstall() && !is_status {
            let providers = providers.map(|providers| RemovalSettings {
                providers,
                deletes_crds: fields.delete_crds == Some(true),
                deletes_namespaces: fields.delete_namespaces == Some(true),
                removes_operator: operator.is_some(),
            });
            return Work::Remove(Remove {
                providers,
                manifests,
                set,
                clusters,
            });
        }
        // The operator brings their kinds only after a while.
        let needs_kinds = operator.is_some() && (fields.has_manifests() || !clusters.is_empty());
        let providers = providers.map(|providers| InstallSettings {
            providers,
            allow: fields.allow.clone(),
            waits_for_controllers: fields.wait != Some(false)
                || fields.waits_for_ready()
                || needs_kinds,
            operator,
        });
        let pruning = match (set, fields.selector()) {
            (Some(name), _) => PruneBy::Set(name),
            (None, Some(selector)) if fields.prune == Some(true) && fields.has_manifests() => {
                PruneBy::Selector(selector.into())
            }
            (None, _) => PruneBy::Nothing,
        };
        let work = if is_status {
            Work::Status
        } else {
            Work::Deploy
        };
        work(Deploy {
            creates_namespace,
            providers,
            manifests,
            pruning,
            clusters,
            variable_names: self.variable_names(),
            is_on_bootstrap: false,
        })
    }

    fn images(&mut self) -> Images {
        // A parameter may leave a list empty, and an uninstall step is often a copy of another.
        let has = |key: &str| self.written.get(key).is_some();
        let has_providers = has("providers") || self.action.is_uninstall();
        let has_others = has("manifests") || has("kustomize") || has("clusters");
        let checked = images::check_in_step(&self.fields.images, has_providers, has_others);
        self.accept("images", checked)
    }

    fn variable_names(&self) -> Vec<String> {
        let entries = self
            .written
            .items("/providers")
            .iter()
            .chain(self.written.items("/clusters"));
        let of_entries = entries
            .filter_map(|entry| entry["variables"].as_object())
            .flat_map(|map| map.keys());
        let of_step = self
            .fields
            .variables
            .iter()
            .flat_map(|variables| variables.keys());
        of_step.chain(of_entries).cloned().collect()
    }

    fn outputs(&mut self) -> Vec<StepOutput> {
        let mut outputs = Vec::new();
        for (index, fields) in self.fields.outputs.iter().enumerate() {
            let checked = output(fields).with_context(|| format!("`outputs[{index}]`"));
            let Some(output) = self.accept("outputs", checked.map(Some)) else {
                continue;
            };
            if let OutputSource::Object(ObjectField { json_path, .. }) = &output.source
                && !json_path.contains('{')
            {
                self.findings.warnings.push(format!(
                    "`outputs[{index}].jsonPath` has no braces, so kubectl prints it as it \
                     stands; write `{{.{}}}`",
                    json_path.trim_start_matches(['$', '.'])
                ));
            }
            if let Some(idle) = idle_field(fields, &output.source) {
                let error = format!(
                    "`outputs[{index}].{idle}` does nothing for this kind of output; remove it"
                );
                self.findings.errors.push(error);
            }
            outputs.push(output);
        }
        outputs
    }
}

fn pull_secrets(fields: &StepFields) -> Result<PullSecrets> {
    let mut secrets = fields.pull_secrets.clone();
    secrets.retain(|name| !name.is_empty());
    for name in &secrets {
        names::check_subdomain("`pullSecrets`", name)?;
    }
    Ok(PullSecrets(secrets))
}

fn options(fields: &StepFields) -> Options {
    let grace_period = fields
        .grace_period
        .and_then(|seconds| seconds.try_into().ok());
    Options {
        method: if fields.server_side == Some(true) {
            Method::KUBECTL_SERVER_SIDE
        } else {
            Method::ClientSide
        },
        validate: fields.validate.unwrap_or(true),
        plain_manager: None,
        overwrite: fields.overwrite.unwrap_or(true),
        force: fields.is_forced(),
        restart_on_change: fields.restart_on_change == Some(true),
        grace_period: if fields.is_forced() {
            Some(0)
        } else {
            grace_period
        },
        wait_for_deletion: fields.wait.unwrap_or(true),
        wait_for_crds: true,
        timeout: fields.timeout,
    }
}

/// The flags are those that the Go mixin gives kubectl, in its order.
fn change_cause(fields: &StepFields, action: &ActionName) -> Option<ChangeCause> {
    if fields.record != Some(true) {
        return None;
    }
    let flag = |is_set: bool, value: &'static str| is_set.then_some(value);
    let is_forced = fields.force == Some(true);
    let grace_period = fields
        .grace_period
        .or(is_forced.then_some(0))
        .map(|seconds| seconds.to_string());
    let timeout = if action.is_install() {
        None
    } else {
        fields.timeout
    };
    let timeout = timeout.map(|timeout| format!("{}s", timeout.as_seconds()));
    let flags = [
        ("namespace", fields.namespace()),
        ("record", Some("true")),
        ("selector", fields.selector()),
        ("context", given(&fields.context)),
        ("kubeconfig", given(&fields.kube_config)),
        ("validate", flag(fields.validate == Some(false), "false")),
        ("wait", flag(fields.wait != Some(false), "true")),
        ("force", flag(is_forced, "true")),
        ("grace-period", grace_period.as_deref()),
        ("force", flag(fields.grace_period == Some(0), "true")),
        ("prune", flag(fields.prune == Some(true), "true")),
        ("overwrite", flag(fields.overwrite == Some(false), "false")),
        ("timeout", timeout.as_deref()),
    ];
    let flags = flags
        .iter()
        .filter_map(|(name, value)| Some(format!(" --{name}={}", (*value)?)));
    Some(ChangeCause {
        entries: fields.manifests.clone(),
        flags: flags.collect(),
    })
}
