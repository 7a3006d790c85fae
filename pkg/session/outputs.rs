//! A step's `outputs`. Their values are never printed.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::{StreamExt, stream};

use super::json_path::{self, Printed};
use super::wait_for::find_applied;
use super::{Mode, Run, Session, clusters, providers, report};
use crate::client::Client;
use crate::client::ObjectRef;
use crate::engine::READINESS_TIMEOUT;
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::kubectl::Kubectl;
use crate::object::Fields;
use crate::os;
use crate::porter::{Output, OutputSource, Report, Step, bundle_json};
use crate::settings::given;

const FOLDER_VARIABLE: &str = "KUBERNETES_MIXIN_OUTPUTS";
const DEFAULT_FOLDER: &str = "/cnab/app/porter/outputs";
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// `applied` is everything that the step applied. Outputs ahead of one that fails are still written.
pub async fn collect(run: &Run<'_>, applied: &[ObjectRef]) -> Result<()> {
    let is_needed = run.session.mode == Mode::Act || run.session.script.len() > 1;
    let outputs = run.step.outputs.iter().filter(|_| is_needed);
    let mut values = stream::iter(outputs)
        .map(async |output| (output, read(run, output, applied).await))
        .buffered(json_path::AT_ONCE);
    while let Some((output, value)) = values.next().await {
        let stored = value.and_then(|value| {
            if value.is_empty() {
                allow_empty(run, output)?;
            }
            store(run.session, output, &value, run.is_dry_run())
        });
        stored.with_context(|| format!("the output `{}`", output.name))?;
    }
    Ok(())
}

/// For a step that was skipped: later steps still name its outputs.
pub fn write_empty(session: &Session, step: &Step) -> Result<()> {
    step.outputs
        .iter()
        .try_for_each(|output| store(session, output, b"", true))
}

async fn read(run: &Run<'_>, output: &Output, applied: &[ObjectRef]) -> Result<Vec<u8>> {
    let (resource_type, name, template) = match output.source()? {
        OutputSource::Object {
            resource_type,
            name,
            json_path,
        } => (resource_type, name, json_path),
        OutputSource::KubeConfigOf(cluster) => {
            return clusters::kubeconfig_of(run, cluster, given(&output.namespace)).await;
        }
        OutputSource::Report(Report::Providers) => return providers::report(run).await,
        OutputSource::Report(Report::Changes) => {
            return report::json(
                &run.engine.journal.changes(),
                &run.engine.journal.kept(),
                run.is_approximate(),
            );
        }
    };
    let own = find_applied(run, applied, resource_type, name, given(&output.namespace));
    let mut value = Vec::new();
    if let Some(cluster) = run.client() {
        let namespace = match (given(&output.namespace), own) {
            (Some(namespace), _) => namespace,
            (None, Some(handle)) if handle.resource.namespaced => &handle.id.namespace,
            (None, _) => default_namespace(run, cluster, output, resource_type, name).await?,
        };
        value = read_live(
            run,
            cluster,
            output,
            [resource_type, name, namespace, template],
        )
        .await?;
    }
    if let Some(handle) = own.filter(|_| value.is_empty() && run.is_dry_run()) {
        value = read_planned(run, handle, template).await?;
    }
    if output.base64_decode == Some(true) {
        let decoded = BASE64_STANDARD.decode(value.trim_ascii()).ok();
        value = decoded.context(
            Problem::new("its value is not base64")
                .hint("remove `base64Decode`, or make `jsonPath` print one Secret key"),
        )?;
    }
    Ok(value)
}

/// The step's namespace. Bundles for the Go mixin count on the kubeconfig's, so that serves an object which is only
/// there, unless one is still to come in the step's.
async fn default_namespace<'a>(
    run: &Run<'a>,
    cluster: &'a Client,
    output: &Output,
    resource_type: &str,
    name: &str,
) -> Result<&'a str> {
    let (own, other) = (run.namespace(), cluster.context.namespace.as_str());
    let is_planned = run
        .engine
        .planned
        .any_created(|id| id.namespace == own && id.name == name);
    if own == other || output.wait == Some(true) || is_planned {
        return Ok(own);
    }
    let exists = async |namespace: &str| {
        let printed = json_path::get(cluster, resource_type, name, namespace, "{.kind}").await?;
        anyhow::Ok(!matches!(printed, Printed::NotFound(_)))
    };
    // An account that may not read the other namespace should hear that the object is not in the step's.
    if exists(own).await? || !exists(other).await.unwrap_or(false) {
        return Ok(own);
    }
    event::warn(Problem::new(format!("{resource_type}/{name} is not in `{own}`, so the output `{}` is read in the kubeconfig's namespace `{other}`", output.name)).hint("give the output a `namespace`"));
    Ok(other)
}

async fn read_live(
    run: &Run<'_>,
    cluster: &Client,
    output: &Output,
    [resource_type, name, namespace, template]: [&str; 4],
) -> Result<Vec<u8>> {
    let waits = output.wait == Some(true) && !run.is_dry_run();
    let deadline = run.step.timeout.unwrap_or(READINESS_TIMEOUT).start();
    let _activity = Activity::start(format_args!(
        "waiting for `{template}` of {resource_type}/{name} in {namespace}"
    ));
    loop {
        let reason = match json_path::get(cluster, resource_type, name, namespace, template).await?
        {
            Printed::Bytes(value) if !value.is_empty() || !waits => return Ok(value),
            Printed::Bytes(_) => format!("`{template}` of {resource_type}/{name} is empty"),
            Printed::Absent(_) | Printed::NotFound(_) if run.is_dry_run() => return Ok(Vec::new()),
            Printed::Absent(reason) | Printed::NotFound(reason) => reason,
        };
        ensure!(
            waits,
            Problem::new(format!("{reason} (namespace `{namespace}`)"))
                .hint("check the output's `namespace`, or give it `wait: true`")
        );
        if !deadline.pause(POLL_INTERVAL).await {
            bail!(
                Problem::new(format!(
                    "timed out after {}: {reason} (namespace `{namespace}`)",
                    deadline.timeout
                ))
                .hint("check the output's `namespace`; `timeout` sets how long to wait")
            );
        }
    }
}

async fn read_planned(run: &Run<'_>, handle: &ObjectRef, template: &str) -> Result<Vec<u8>> {
    let planned = run
        .engine
        .journal
        .changes()
        .iter()
        .find(|change| change.id == handle.id)
        .map(|change| change.object.clone());
    let kubectl = run
        .client()
        .map(|cluster| cluster.kubectl.clone())
        .or_else(|| Kubectl::on_path().ok());
    let Some((object, kubectl)) = planned.zip(kubectl) else {
        return Ok(Vec::new());
    };
    Ok(
        match json_path::evaluate(&kubectl, &object, template).await? {
            Printed::Bytes(value) => value,
            Printed::Absent(_) | Printed::NotFound(_) => Vec::new(),
        },
    )
}

fn allow_empty(run: &Run, output: &Output) -> Result<()> {
    let (name, action) = (&output.name, run.action());
    if !run.is_dry_run() {
        let is_json_path = matches!(output.source(), Ok(OutputSource::Object { .. }));
        let advice = if is_json_path {
            "; check its `jsonPath`, or give it `wait: true`"
        } else {
            ""
        };
        event::warn(format_args!("the output `{name}` is empty{advice}"));
        return Ok(());
    }
    let is_stored = bundle_json()["outputs"].get(name).is_some_and(|declared| {
        let actions = declared.items("/applyTo");
        actions.is_empty() || actions.iter().any(|listed| *listed == action.0)
    });
    ensure!(
        !is_stored || run.session.mode != Mode::Act,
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
fn store(session: &Session, output: &Output, value: &[u8], may_be_unknown: bool) -> Result<()> {
    session.outputs.borrow_mut().insert(
        output.name.clone(),
        String::from_utf8_lossy(value).into_owned(),
    );
    if let Some(path) = given(&output.path).filter(|_| !value.is_empty() || !may_be_unknown) {
        let mut file = PathBuf::from(path);
        if session.mode != Mode::Act {
            file = os::private_folder()?.join(format!("output-{}", output.name));
            session
                .diverted
                .borrow_mut()
                .insert(std::path::absolute(path)?, file.clone());
        }
        os::write_file(&file, value, 0o600).with_context(|| format!("cannot write `{path}`"))?;
    }
    // A `porter.yaml` that is run outside its image has no Porter to collect outputs.
    let folder = path_in(FOLDER_VARIABLE)
        .or_else(|| (!session.script.is_bundle()).then(|| DEFAULT_FOLDER.into()));
    let Some(folder) = folder.filter(|_| session.mode == Mode::Act) else {
        return Ok(());
    };
    hand_to_porter(&folder, &output.name, value).with_context(|| {
        format!(
            "cannot write to `{}`; `{FOLDER_VARIABLE}` names another folder",
            folder.display()
        )
    })
}

/// Written in place: Porter takes every file in the folder for an output, a temporary one too.
fn hand_to_porter(folder: &Path, name: &str, value: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = File::create(folder.join(name))?;
    os::set_mode(&file, 0o660)?;
    file.write_all(value)
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
