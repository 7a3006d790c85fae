//! A step's `outputs`. Their values are never printed.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};

use super::run::{Purpose, ScriptRun, StepRun};
use super::{json_path, kubeconfig, listing, object_output, report};
use crate::error::Problem;
use crate::object::secrets;
use crate::porter::{self, OutputSource, Report, Step, StepOutput, bundle_json};
use crate::{event, os};

/// Outputs ahead of one that fails are still written.
pub async fn collect(run: &StepRun<'_>) -> Result<()> {
    // Outside a real action, only later steps could use them.
    if run.script.purpose != Purpose::Act && run.script.script.step_count() == 1 {
        return Ok(());
    }
    let reads =
        stream::iter(&run.step.outputs).map(async |output| (output, read(run, output).await));
    let mut values = reads.buffered(json_path::AT_ONCE);
    while let Some((output, value)) = values.next().await {
        let stored = value.and_then(|value| {
            if value.is_empty() {
                allow_empty(run, output)?;
            }
            store(run.script, output, &value, !run.is_real())
        });
        stored.with_context(|| format!("the output `{}`", output.name))?;
    }
    Ok(())
}

/// For a step that was skipped: later steps still name its outputs.
pub fn write_empty(script: &ScriptRun, step: &Step) -> Result<()> {
    step.outputs
        .iter()
        .try_for_each(|output| store(script, output, b"", true))
}

/// For a dry run that does not get as far as the step's outputs.
pub fn write_unknown(script: &ScriptRun, step: &Step) -> Result<()> {
    for output in &step.outputs {
        allow_unknown(script, output).with_context(|| format!("the output `{}`", output.name))?;
    }
    write_empty(script, step)
}

async fn read(run: &StepRun<'_>, output: &StepOutput) -> Result<Vec<u8>> {
    match &output.source {
        OutputSource::Object(field) => object_output::read(run, &output.name, field).await,
        OutputSource::KubeConfigOf { cluster, namespace } => {
            kubeconfig::of(run, cluster, namespace.as_deref()).await
        }
        OutputSource::Report(Report::Providers) => listing::report(run).await,
        OutputSource::Report(Report::Changes) => {
            let (journal, stages) = (run.view.journal, run.script.stages.borrow());
            let changes = stages.iter().flat_map(|stage| &stage.changes);
            let kept = stages.iter().flat_map(|stage| &stage.kept);
            report::json(
                changes.chain(&*journal.changes()),
                kept.chain(&journal.kept()),
                &run.recorder.warnings(),
                run.is_approximate(),
            )
        }
    }
}

fn allow_empty(run: &StepRun, output: &StepOutput) -> Result<()> {
    let name = &output.name;
    if run.is_real() {
        let is_json_path = matches!(output.source, OutputSource::Object(_));
        let advice = if is_json_path && !run.action().is_uninstall() {
            "; check its `jsonPath`, or give it `wait: true`"
        } else {
            ""
        };
        event::warn(format_args!("the output `{name}` is empty{advice}"));
        return Ok(());
    }
    allow_unknown(run.script, output)
}

fn allow_unknown(script: &ScriptRun, output: &StepOutput) -> Result<()> {
    let (name, action) = (&output.name, &script.script.action);
    let is_stored = bundle_json()["outputs"]
        .get(name)
        .is_some_and(|declared| porter::applies_to(declared, &action.0));
    ensure!(
        !is_stored || script.purpose != Purpose::Act,
        Problem::new(
            "it has no value in a dry run, and Porter would store the empty one over the real one"
        )
        .hint(format!(
            "give the bundle's output an `applyTo` that leaves out `{action}`"
        ))
    );
    event::warn(format_args!(
        "the output `{name}` is empty, since its value is not known until a real run"
    ));
    Ok(())
}

/// An empty value that `may_be_unknown` leaves the file at the output's `path` as it is.
fn store(run: &ScriptRun, output: &StepOutput, value: &[u8], may_be_unknown: bool) -> Result<()> {
    let is_action = run.purpose == Purpose::Act;
    if output.source.is_secret()
        || run
            .script
            .invocation
            .sensitive_outputs
            .contains(&output.name)
    {
        // A later step may put it into any object.
        secrets::known().learn(&String::from_utf8_lossy(value));
    }
    run.outputs.borrow_mut().insert(
        output.name.clone(),
        String::from_utf8_lossy(value).into_owned(),
    );
    if let Some(path) = &output.path
        && !(value.is_empty() && may_be_unknown)
    {
        let mut file = path.clone();
        if !is_action {
            file = os::private_folder()?.join(format!("output-{}", output.name));
            run.diverted
                .borrow_mut()
                .insert(std::path::absolute(path)?, file.clone());
        }
        os::write_file(&file, value, 0o600)
            .with_context(|| format!("cannot write `{}`", path.display()))?;
        run.connections.forget();
    }
    // A `porter.yaml` that is run outside its image has no Porter to collect outputs.
    if !is_action || (run.script.is_bundle() && porter::named_outputs_folder().is_none()) {
        return Ok(());
    }
    porter::hand_over(&output.name, value)
}
