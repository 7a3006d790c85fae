//! `include`: one step that stands for a file of steps. Every command gets its steps through here.

mod file;
mod removal;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::bundle::plain_path;
use super::check;
use super::fields::StepFields;
use super::listed::{ListedStep, RELOCATIONS, SHARED_FIELDS, StepTemplates, Written, switch};
use super::template_values::Outputs;
use crate::error::Problem;
use crate::object::Fields;
use crate::settings::{self, Templates, given, nearest};
use crate::source::ActionName;

pub use removal::UNAVAILABLE;

/// For one `include`, with those that only include others.
const MOST_STEPS: usize = 1000;
const MOST_LEVELS: usize = 20;

pub fn is_include(step: &Value) -> bool {
    step.get("include").is_some()
}

pub struct Includer<'a> {
    /// Where relative paths start, in every file.
    pub folder: &'a Path,
    pub action: &'a ActionName,
    pub templates: &'a StepTemplates,
    /// Whether a file is passed over when its name has a template with no value.
    pub skips_open: bool,
}

/// How far one `include` has come.
#[derive(Default)]
struct Descent {
    /// The real paths and the names of the files that are being read.
    files: Vec<(PathBuf, String)>,
    /// From the outermost in.
    beside: Vec<Written>,
    visited: usize,
    steps: Vec<ListedStep>,
}

impl Includer<'_> {
    /// What the action runs for `step`: the step itself, unless it has `include`.
    pub fn steps(&self, step: Written) -> Result<Vec<ListedStep>> {
        let is_plain = !is_include(&step.fields);
        let mut descent = Descent::default();
        self.visit(step, &mut descent)?;
        let mut steps = descent.steps;
        if is_plain {
            return Ok(steps);
        }
        keep_own_clusters(&mut steps);
        steps.retain(|step| !self.lacks_a_status(step));
        if self.action.is_uninstall() {
            return Ok(removal::reverse(
                steps,
                self.action,
                &self.templates.values.template,
            ));
        }
        for step in &mut steps {
            check::pass_over_unused(&mut step.own.fields, self.action);
        }
        Ok(steps)
    }

    fn visit(&self, step: Written, descent: &mut Descent) -> Result<()> {
        descent.visited += 1;
        ensure!(
            descent.visited <= MOST_STEPS && descent.files.len() <= MOST_LEVELS,
            Problem::new(format!(
                "`include` passes the limit of {MOST_STEPS} steps or of {MOST_LEVELS} files inside each other"
            ))
            .hint("look for files that include another several times")
        );
        if !is_include(&step.fields) {
            let beside = descent.beside.iter().rev().cloned().collect();
            descent.steps.push(ListedStep { own: step, beside });
            return Ok(());
        }
        let place = step.place_in_file().unwrap_or_default();
        let located = |error: anyhow::Error| Problem::of(&error).after(&place);
        let Some(name) = self.file_name(&step).map_err(located)? else {
            return Ok(());
        };
        let steps = self.enter(name, descent).map_err(located)?;
        let mut beside = step;
        if let Some(fields) = beside.fields.as_object_mut() {
            fields.retain(|key, _| SHARED_FIELDS.contains(&key.as_str()));
        }
        descent.beside.push(beside);
        for step in steps {
            self.visit(step, descent)?;
        }
        descent.beside.pop();
        descent.files.pop();
        Ok(())
    }

    fn enter(&self, name: String, descent: &mut Descent) -> Result<Vec<Written>> {
        let steps = file::read(self.folder, &name, &self.templates.values.template)?;
        let real = self.folder.join(&name).canonicalize()?;
        if let Some(first) = descent.files.iter().position(|(path, _)| *path == real) {
            let names = descent.files[first..].iter().map(|(_, name)| name.as_str());
            let circle = Vec::from_iter(names.chain([name.as_str()])).join("` includes `");
            bail!(
                Problem::new(format!("`include` goes round in a cycle: `{circle}`"))
                    .hint("remove one of them")
            );
        }
        descent.files.push((real, name));
        Ok(steps)
    }

    /// Checks a step that has `include`.
    fn file_name(&self, step: &Written) -> Result<Option<String>> {
        for (key, _) in step.fields.as_object().into_iter().flatten() {
            let mut allowed = SHARED_FIELDS.into_iter().chain(["description", "include"]);
            if !allowed.clone().any(|known| known == key) {
                let hint = match nearest(key, &mut allowed) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!(
                        "move it to the file's steps; only `{}` hold for all of them",
                        SHARED_FIELDS.join("`, `")
                    ),
                };
                bail!(Problem::new(format!("`{key}` cannot stand beside `include`")).hint(hint));
            }
        }
        let alone = Written {
            fields: serde_json::json!({"include": step.fields["include"]}),
            ..step.clone()
        };
        let mut open = BTreeSet::new();
        let filled = self.templates.fill(&alone, &Outputs::new(), &mut open);
        match open.first() {
            Some(_) if self.skips_open => return Ok(None),
            Some(reference) => bail!(
                Problem::new(format!("`include` needs a value for `{reference}`")).hint(
                    "files are read before any step runs, so name it by a parameter that has a value"
                )
            ),
            None => {}
        }
        let reading = settings::read::<StepFields>(&filled, Templates::Rendered);
        ensure!(reading.problems.is_empty(), reading.problems.join("\n"));
        match given(&reading.value.unwrap_or_default().include) {
            Some(name) => Ok(Some(name.into())),
            // A default that is empty says nothing of the value that a run will have.
            None if self.skips_open && filled != alone.fields => Ok(None),
            None => bail!(
                Problem::new("`include` is empty")
                    .hint("name a file of steps; is a parameter unset?")
            ),
        }
    }

    /// Whether `status: true` stands beside the step's `include`.
    fn is_under_status(&self, step: &ListedStep) -> bool {
        let fill = |beside| {
            self.templates
                .fill(beside, &Outputs::new(), &mut BTreeSet::new())
        };
        let mut beside = step.beside.iter();
        beside.any(|beside| switch(&fill(beside)["status"]) == Some(true))
    }

    fn lacks_a_status(&self, step: &ListedStep) -> bool {
        let has = |key| step.own.fields.get(key).is_some();
        RELOCATIONS.into_iter().any(has) && self.is_under_status(step)
    }
}

/// A step whose kubeconfig the file itself writes stays on that cluster, whichever is named beside the `include`.
fn keep_own_clusters(steps: &mut [ListedStep]) {
    let mut written = Vec::new();
    for step in steps {
        if written.contains(&plain_path(step.own.fields.text("/kubeConfig"))) {
            step.keep_own_cluster();
        }
        let paths = step
            .outputs()
            .iter()
            .filter_map(|output| output["path"].as_str());
        written.extend(paths.chain(step.self_managed_kubeconfig()).map(plain_path));
    }
}
