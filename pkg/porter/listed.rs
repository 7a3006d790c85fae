//! A step in an action's list, as it is written in the input or in an included file.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::template_values::{Filling, Outputs, TemplateValues};
use crate::object::Fields;
use crate::settings::{self, Templates};

/// The fields beside `include` that hold for each of its steps.
pub const SHARED_FIELDS: [&str; 5] = ["dryRun", "status", "context", "kubeConfig", "timeout"];
/// These have no status.
pub const RELOCATIONS: [&str; 3] = ["move", "export", "import"];

pub struct IncludedFile {
    pub name: String,
    pub text: String,
}

/// A step's fields, with their templates open.
#[derive(Clone)]
pub struct Written {
    pub fields: Value,
    /// Absent for the input itself.
    pub file: Option<Arc<IncludedFile>>,
    /// From 1, among this mixin's steps in the action or the file.
    pub number: usize,
}

#[derive(Clone)]
pub struct ListedStep {
    pub own: Written,
    /// The shared fields of the steps that include it, from the innermost out.
    pub beside: Vec<Written>,
}

/// What fills in the templates of an action's steps.
pub struct StepTemplates {
    pub values: TemplateValues,
    /// The text of the input, unless Porter has filled that in.
    pub input: Option<String>,
}

impl StepTemplates {
    /// A reference with no value stays as written, and is added to `open`.
    pub fn fill(&self, step: &Written, outputs: &Outputs, open: &mut BTreeSet<String>) -> Value {
        let file = step.file.as_ref().map(|file| &file.text);
        let Some(text) = file.or(self.input.as_ref()) else {
            return step.fields.clone();
        };
        let mut filling = Filling {
            values: &self.values,
            outputs,
            text,
            is_included: file.is_some(),
            open,
        };
        filling.fill(&step.fields)
    }
}

impl Written {
    /// Leads a message about a step of an included file.
    pub fn place_in_file(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(format!("{}: step {}: ", file.name, self.number))
    }
}

impl ListedStep {
    pub fn is_included(&self) -> bool {
        self.own.file.is_some()
    }

    /// Its own fields under those that stand beside its `include`, each as `fill` gives them.
    pub fn fields(&self, mut fill: impl FnMut(&Written) -> Value) -> Value {
        let mut step = fill(&self.own);
        for including in &self.beside {
            let mut beside = fill(including);
            // Only now is a `local` known that comes from a parameter or an output.
            if is_local(&step) {
                remove_cluster(&mut beside);
            }
            overlay(&mut step, &beside);
        }
        step
    }

    pub fn unfilled(&self) -> Value {
        self.fields(|written| written.fields.clone())
    }

    /// From now on, the cluster that is named beside its `include` does not hold for it.
    pub fn keep_own_cluster(&mut self) {
        for beside in &mut self.beside {
            remove_cluster(&mut beside.fields);
        }
    }

    /// Such a cluster is the only one of its step.
    pub fn self_managed_kubeconfig(&self) -> Option<&str> {
        self.own.fields["clusters"][0]["selfManaged"]["kubeConfig"].as_str()
    }

    pub fn outputs(&self) -> &[Value] {
        self.own.fields.items("/outputs")
    }
}

fn remove_cluster(step: &mut Value) {
    if let Some(fields) = step.as_object_mut() {
        fields.retain(|key, _| key != "kubeConfig" && key != "context");
    }
}

fn overlay(step: &mut Value, beside: &Value) {
    let (Some(step), Some(beside)) = (step.as_object_mut(), beside.as_object()) else {
        return;
    };
    for (key, value) in beside {
        let holds = match key.as_str() {
            // Nothing makes a step write that says itself that it does not.
            "dryRun" | "status" if switch(value) == Some(false) => !step.contains_key(key),
            // An empty one is refused where the step is read.
            "dryRun" => true,
            _ => !settings::is_unset(value),
        };
        if holds {
            step.insert(key.clone(), value.clone());
        }
    }
}

/// So is one whose `local` is an open template.
pub fn is_local(step: &Value) -> bool {
    !settings::is_unset(&step["local"]) && switch(&step["local"]) != Some(false)
}

pub fn switch(value: &Value) -> Option<bool> {
    settings::read(value, Templates::Rendered).value
}
