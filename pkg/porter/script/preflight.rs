//! Checking all of an action's steps before the first one runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::Script;
use crate::capi::provider::ProviderEntry;
use crate::error::Problem;
use crate::event;
use crate::object::Fields;
use crate::porter::check::{self, ReadStep};
use crate::porter::template_values::Outputs;
use crate::porter::{bundle, running};
use crate::settings::{self, Templates};

impl Script {
    pub(super) fn check(&mut self) -> Result<()> {
        let (mut errors, mut missing) = (Vec::new(), BTreeSet::new());
        let (mut rendered, mut first_missing) = (Vec::new(), None);
        for index in 0..self.steps.len() {
            let mut open = BTreeSet::new();
            rendered.push(self.rendered(index, &Outputs::new(), &mut open));
            let templates = if open.is_empty() {
                Templates::Rendered
            } else {
                Templates::Unrendered
            };
            let is_ready = open.is_empty() && !awaits_a_file(&rendered);
            for name in self.promised(index) {
                open.remove(&format!("bundle.outputs.{name}"));
            }
            first_missing = first_missing.or(open.first().map(|_| index));
            missing.extend(open);

            errors.extend(
                self.check_aim(index, &Outputs::new())
                    .err()
                    .map(|error| error.to_string()),
            );
            let mut reader = self.reader(index, templates);
            if awaits_a_file(&rendered) {
                reader.folder = None;
            }
            let (read, mut findings) = check::read_step(&rendered[index], reader);
            if let Some(ReadStep { fields, step }) = read {
                self.named_providers
                    .extend(fields.providers.iter().flat_map(ProviderEntry::check));
                if is_ready {
                    self.ready.insert(index, Arc::new(step));
                }
            }
            findings
                .errors
                .extend(check::shared_set(&rendered.iter().collect::<Vec<_>>()));
            findings
                .warnings
                .iter()
                .for_each(|warning| event::warn(format_args!("{}{warning}", self.place(index))));
            errors.extend(
                findings
                    .errors
                    .iter()
                    .map(|error| format!("{}{error}", self.place(index))),
            );
        }
        if let Some(index) = first_missing {
            bail!(self.lacks_values(index, &missing));
        }
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(())
    }

    /// `index` is the first step that has one of `references`.
    fn lacks_values(&self, index: usize, references: &BTreeSet<String>) -> Problem {
        let first = references.first().map_or("", String::as_str);
        let hint = match first.strip_prefix("bundle.parameters.") {
            _ if !self.is_bundle() => running::advice(first, &self.action.0),
            Some(name) => format!("give each as in `--param {name}=VALUE`"),
            None => format!("give each as in `--set {first}=VALUE`"),
        };
        let file = self.steps[index].own.file.as_ref();
        let name = file.map_or(&self.name, |file| &file.name);
        let all = Vec::from_iter(references.iter().map(String::as_str)).join("`, `");
        Problem::new(format!("`{name}` has no value for `{all}`")).hint(hint)
    }
}

/// Whether the last of `steps` takes variables from a file that an earlier one is to write.
fn awaits_a_file(steps: &[Value]) -> bool {
    let Some((last, earlier)) = steps.split_last() else {
        return false;
    };
    let files = settings::entries(&last["variablesFrom"]);
    let mut outputs = earlier.iter().flat_map(|step| step.items("/outputs"));
    outputs.any(|output| {
        files.iter().any(|file| {
            file.is_string()
                && bundle::plain_path(file.text("")) == bundle::plain_path(output.text("/path"))
        })
    })
}
