//! JSONPath, which is left to kubectl: its dialect is its own.

use std::process::Output;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::client::{ApiError, Client};
use crate::engine::Mode;
use crate::error::Problem;
use crate::kubectl::{Kubectl, Target};
use crate::os;
use crate::porter::Step;

/// How many kubectl processes read at once.
pub const AT_ONCE: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("the JSONPath `{template}` cannot be parsed: {cause}")]
struct Unparsable {
    template: String,
    cause: String,
}

pub enum Printed {
    Bytes(Vec<u8>),
    /// The object or its kind is not there, and may yet come.
    NotFound(String),
    /// The same for an item of a list.
    Absent(String),
}

/// Fails on a template that kubectl cannot parse, so that this shows before the first write.
pub async fn check_syntax(step: &Step, mode: Mode) -> Result<()> {
    let (Mode::Execute | Mode::Preview | Mode::Inspect, Ok(kubectl)) = (mode, Kubectl::on_path())
    else {
        return Ok(());
    };
    let templates = step.json_paths().into_iter();
    let is_plain = |template: &&str| {
        let inner = template
            .strip_prefix("{.")
            .and_then(|rest| rest.strip_suffix('}'));
        inner.is_some_and(|inner| {
            inner
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
        })
    };
    let sample = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sample"}});
    let check = async |template: &str| match evaluate(&kubectl, &sample, template).await {
        Err(error) if error.is::<Unparsable>() => Err(error),
        _ => Ok(()),
    };
    stream::iter(templates.filter(|template| !is_plain(template)))
        .map(check)
        .buffered(AT_ONCE)
        .try_collect()
        .await
}

/// What kubectl prints for a live object.
pub async fn get(
    cluster: &Client,
    resource_type: &str,
    name: &str,
    namespace: &str,
    template: &str,
) -> Result<Printed> {
    let format = format!("jsonpath={template}");
    let ask = async || {
        let output = cluster
            .kubectl_get(resource_type, name, namespace, &format)
            .await?;
        interpret(output, template)
    };
    match cluster.retry(ask, ApiError::passing_for_a_command()).await {
        Err(error) if error.is_not_found() || error.is_unknown_kind() => {
            Ok(Printed::NotFound(error.message))
        }
        printed => printed?,
    }
}

/// What kubectl would print for `object`, with no cluster.
pub async fn evaluate(kubectl: &Kubectl, object: &Value, template: &str) -> Result<Printed> {
    let no_config = os::private_folder()?.join("empty.kubeconfig");
    std::fs::write(&no_config, "")?;
    let arguments = [
        "patch",
        "--local",
        "--filename=-",
        "--type=merge",
        "--patch={}",
        &format!("--output=jsonpath={template}"),
    ];
    let output = kubectl
        .run(
            &Target {
                context: None,
                kubeconfig: Some(no_config),
            },
            &arguments,
            object.to_string().as_bytes(),
        )
        .await?;
    interpret(output, template)?
}

/// The outer error is one that has nothing to do with the template.
fn interpret(output: Output, template: &str) -> Result<Result<Printed>, ApiError> {
    if output.status.success() {
        return Ok(Ok(Printed::Bytes(output.stdout)));
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    // kubectl's own words would show the whole object, Secret data included.
    if let Some(cause) = execution_failure(&stderr) {
        if is_out_of_bounds(cause) {
            let absent = format!("an index in `{template}` is out of bounds");
            return Ok(Ok(Printed::Absent(absent)));
        }
        let problem = Problem::new(format!("the JSONPath `{template}` does not fit the object"));
        return Ok(Err(problem.hint("indexes and filters need a list").into()));
    }
    let Some(cause) = parse_failure(&stderr) else {
        return Err(ApiError::from_kubectl(&stderr));
    };
    let cause = cause.trim().strip_prefix(template).unwrap_or(cause);
    let unparsable = Unparsable {
        template: template.into(),
        cause: cause.trim_matches([',', ' ', '\n']).into(),
    };
    Ok(Err(unparsable.into()))
}

/// The line with the cause, which the object follows: cli-runtime, `pkg/printers/jsonpath.go`.
fn execution_failure(stderr: &str) -> Option<&str> {
    let (_, rest) = stderr.split_once("error executing jsonpath")?;
    Some(rest.lines().next().unwrap_or_default())
}

/// client-go, `util/jsonpath/jsonpath.go`.
fn is_out_of_bounds(cause: &str) -> bool {
    cause.contains("array index out of bounds")
}

/// The template and the cause: cli-runtime, `pkg/genericclioptions/jsonpath_flags.go`.
fn parse_failure(stderr: &str) -> Option<&str> {
    let (_, rest) = stderr.split_once("error parsing jsonpath")?;
    Some(rest)
}
