//! `lint`: findings in the form that Porter reads.

use serde_json::{Value, json};

use super::check;
use super::config::read_config;
use super::findings::Findings;
use super::{Input, NAME};
use crate::object::Fields;
use crate::settings::Templates;
use crate::source::ActionName;

const ERROR: u8 = 0;
const WARNING: u8 = 2;

/// Takes Porter's `lint` payload, a whole `porter.yaml`, or steps by action.
pub fn lint(input: &Input) -> Value {
    let actions = input.value.get("actions").unwrap_or(&input.value);
    let mut results = describe(
        read_config(input.config()).1,
        "configuration",
        100,
        &json!({}),
    );
    for (action, steps) in actions
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(action, _)| *action != "mixins")
    {
        let steps: Vec<&Value> = steps
            .items("")
            .iter()
            .filter_map(|step| step.get(NAME))
            .collect();
        for (index, step) in steps.iter().enumerate() {
            let (_, mut findings) =
                check::read_step(step, &ActionName(action.clone()), Templates::Unrendered);
            findings.errors.extend(check::shared_set(&steps[..=index]));
            let location = json!({"Action": action, "Mixin": NAME, "StepNumber": index + 1, "StepDescription": step.text("/description")});
            results.extend(describe(findings, "step", 200, &location));
        }
    }
    results.into()
}

/// Whether what [`lint`] gave holds more than warnings.
pub fn has_errors(findings: &Value) -> bool {
    findings
        .items("")
        .iter()
        .any(|finding| finding["Level"] == ERROR)
}

fn describe(findings: Findings, subject: &str, code: u16, location: &Value) -> Vec<Value> {
    let errors = findings
        .errors
        .into_iter()
        .map(|message| (ERROR, code, "Invalid", message));
    let warnings = findings
        .warnings
        .into_iter()
        .map(|message| (WARNING, code + 1, "Questionable", message));
    let result = |(level, code, adjective, message): (u8, u16, &str, String)| {
        json!({
            "Level": level,
            "Code": format!("{NAME}-{code}"),
            "Title": format!("{adjective} {NAME} {subject}"),
            "Message": message,
            "URL": "",
            "Location": location,
        })
    };
    errors.chain(warnings).map(result).collect()
}
