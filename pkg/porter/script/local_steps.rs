//! Counting an action's steps with `local`, since only the last may delete their cluster.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Script;
use crate::object::Fields;
use crate::porter::include::Includer;
use crate::porter::input::Input;
use crate::porter::invocation::bundle_json;
use crate::porter::listed::{ListedStep, StepTemplates, Written, is_local};
use crate::porter::running;
use crate::porter::template_values::Outputs;
use crate::porter::version::NAME;

impl Script {
    pub(crate) fn local_step_count(&self, outputs: &Outputs) -> Result<usize> {
        // Porter sends one step at a time. The others are in the image's `porter.yaml`.
        match Input::default_file() {
            Some(path) if !self.is_bundle() && !bundle_json().is_null() => {
                self.count_in(Input::read(Some(path))?)
            }
            _ => Ok((0..self.steps.len())
                .filter(|index| is_local(&self.fields(*index, outputs)))
                .count()),
        }
    }

    fn count_in(&self, manifest: Input) -> Result<usize> {
        let templates = StepTemplates {
            values: running::values(&self.action.0)?,
            input: Some(manifest.text),
        };
        let includer = Includer {
            folder: &self.folder,
            action: &self.action,
            templates: &templates,
            skips_open: true,
        };
        let outputs = running::earlier_outputs();
        let fill = |written: &Written| templates.fill(written, &outputs, &mut BTreeSet::new());
        let count = |steps: Vec<ListedStep>| {
            let filled = steps.iter().map(|step| step.fields(fill));
            filled.filter(is_local).count()
        };
        let entries = manifest.value[&self.action.0].items("").iter();
        let own = entries.filter_map(|entry| entry.get(NAME).cloned());
        let listed = own.zip(1..).map(|(fields, number)| {
            includer.steps(Written {
                fields,
                file: None,
                number,
            })
        });
        // A file that an earlier step has yet to write may have one.
        Ok(listed.map(|steps| steps.map_or(1, count)).sum())
    }
}
