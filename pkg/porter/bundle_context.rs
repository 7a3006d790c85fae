//! Checks a step against the rest of its `porter.yaml`, and the folder of that file. Porter sends `lint` neither.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::bundle::{self, local_path, plain_path};
use super::findings::Findings;
use super::running::{self, applies_to};
use super::version::NAME;
use crate::manifest;
use crate::object::Fields;
use crate::settings::{self, has_template, nearest};

/// The fields that name what a step reads.
const PATH_FIELDS: [&str; 6] = [
    "include",
    "variablesFrom",
    "manifests",
    "kustomize",
    "repository",
    "clusterctlConfig",
];

pub struct BundleContext<'a> {
    pub document: &'a Value,
    pub folder: &'a Path,
    pub action: &'a str,
    /// The action's steps before this one, of any mixin.
    pub earlier: &'a [Value],
}

impl BundleContext<'_> {
    pub fn check(&self, step: &Value, findings: &mut Findings) {
        for reference in self.references(step) {
            if let Some(fault) = self.undeclared(&reference) {
                findings.add(true, fault);
            }
        }
        let clusters = step.items("/clusters");
        for cluster in clusters {
            self.check_is_state(cluster.text("/selfManaged/kubeConfig"), findings);
        }
        let of_step = PATH_FIELDS.iter().map(|field| (*field, &step[field]));
        let of_clusters = clusters.iter().map(|it| ("manifests", &it["manifests"]));
        for (field, value) in of_step.chain(of_clusters) {
            for entry in settings::entries(value).iter().filter_map(Value::as_str) {
                if self.is_missing(entry) {
                    self.report_missing(field, entry, findings);
                }
            }
        }
    }

    /// Any other file goes with the bundle's container.
    fn check_is_state(&self, kubeconfig: &str, findings: &mut Findings) {
        let wanted = plain_path(kubeconfig);
        let is_it = |entry: &Value| plain_path(entry.text("/path")) == wanted;
        if kubeconfig.is_empty() || self.document.items("/state").iter().any(is_it) {
            return;
        }
        let advice = if has_template(kubeconfig) {
            "write the path of an entry of `state` itself".into()
        } else {
            format!("add `{{name: kubeconfig-file, path: {kubeconfig}}}` to `state`")
        };
        findings.errors.push(format!(
            "`selfManaged.kubeConfig` is not Porter `state`, so the only way to the cluster would \
             be lost after the action; {advice}"
        ));
    }

    /// Porter passes an included file only the outputs that it leaves on disk, or that `manifest` itself refers to.
    pub fn check_included(&self, step: &Value, manifest: &str, findings: &mut Findings) {
        for reference in self.references(step) {
            let is_wired = manifest.contains(&reference);
            let advice = match reference.split('.').collect::<Vec<_>>()[..] {
                ["bundle", "outputs", name] if !self.has_output(name, is_wired) => {
                    running::output_advice(name)
                }
                ["bundle", "dependencies", _, "outputs", ..] if !is_wired => {
                    running::DEPENDENCY_ADVICE.into()
                }
                ["bundle" | "installation" | "env", _, ..] => continue,
                _ => "Porter's templates start with `bundle.`, `installation.` or `env.`".into(),
            };
            findings.add(
                true,
                format!("`{reference}` has no value in `{}`; {advice}", self.action),
            );
        }
    }

    fn has_output(&self, name: &str, is_wired: bool) -> bool {
        let is_it = |output: &&Value| output["name"] == name;
        let declared = self.document.items("/outputs").iter().find(is_it);
        let is_collected = declared.is_some_and(|output| applies_to(output, self.action));
        let gives_it = |step: &Value| match step.get(NAME) {
            Some(own) => own.items("/outputs").iter().any(|output| is_it(&output)),
            None => is_collected,
        };
        (declared.is_some() && is_wired) || self.earlier.iter().any(gives_it)
    }

    fn references(&self, step: &Value) -> BTreeSet<String> {
        let Ok(template) = bundle::template(self.document) else {
            return BTreeSet::new();
        };
        let text = step.to_string();
        let found = template.captures_iter(&text);
        found.map(|found| found[1].to_owned()).collect()
    }

    /// Why Porter would have no value for a reference.
    fn undeclared(&self, reference: &str) -> Option<String> {
        let (section, path) = reference.strip_prefix("bundle.")?.split_once('.')?;
        let declared: Vec<(&str, &Value)> = match section {
            "parameters" | "credentials" => {
                let entries = self.document[section].items("").iter();
                entries.map(|entry| (entry.text("/name"), entry)).collect()
            }
            "images" => {
                let images = self.document[section].as_object().into_iter().flatten();
                images.map(|(name, image)| (name.as_str(), image)).collect()
            }
            _ => return None,
        };
        let head = path.split('.').next()?;
        let mut entries = declared.iter();
        let Some((name, entry)) = entries.find(|(name, _)| *name == path || *name == head) else {
            let advice = match nearest(head, declared.iter().map(|(name, _)| *name)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("add it to `{section}`"),
            };
            return Some(format!("`{reference}` is not declared; {advice}"));
        };
        if applies_to(entry, self.action) {
            return None;
        }
        Some(format!(
            "`{reference}` has no value in `{}`; add that action to the `applyTo` of `{name}`",
            self.action
        ))
    }

    fn is_missing(&self, entry: &str) -> bool {
        let is_template = entry.contains("${") || entry.contains("{{");
        // kustomize takes a repository with no scheme too.
        let is_remote = entry.contains([':', '?']) || entry.starts_with("github.com/");
        if is_template || is_remote {
            return false;
        }
        let is_there = |part: &str| {
            let path = local_path(part);
            let in_folder = self.folder.join(&path);
            Path::new(&path).has_root()
                || self.is_provided(&path)
                || !manifest::matching(&in_folder.to_string_lossy()).is_empty()
        };
        !entry.is_empty() && !is_there(entry) && !entry.split(',').all(is_there)
    }

    /// Whether Porter or an earlier step of this mixin puts a file at or under `path`.
    fn is_provided(&self, path: &str) -> bool {
        let mut places = Vec::new();
        for file in self.document.items("/files") {
            places.push(file.text("/destination"));
        }
        for section in ["/parameters", "/credentials", "/state"] {
            let entries = self.document.items(section).iter();
            places.extend(entries.map(|entry| entry.text("/path")));
        }
        for step in self.earlier {
            let outputs = step[NAME].items("/outputs").iter();
            places.extend(outputs.map(|output| output.text("/path")));
        }
        let wanted = plain_path(path);
        let pattern = glob::Pattern::new(&wanted.to_string_lossy()).unwrap_or_default();
        let mut places = places.into_iter().map(plain_path);
        places.any(|place| place.starts_with(&wanted) || pattern.matches_path(&place))
    }

    fn report_missing(&self, field: &str, entry: &str, findings: &mut Findings) {
        let message = format!("`{field}`: the bundle's folder has no `{entry}`");
        let follows_another_mixin = self.earlier.iter().any(|step| step.get(NAME).is_none());
        if follows_another_mixin || !self.document["dockerfile"].is_null() {
            let caveat = "an earlier step or the Dockerfile must make it";
            findings.add(false, format!("{message}; {caveat}"));
        } else {
            findings.add(true, message);
        }
    }
}
