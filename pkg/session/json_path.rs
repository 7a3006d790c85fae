//! JSONPath, which is left to kubectl: its dialect is its own.

use std::process::Output;

use anyhow::{Result, anyhow, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::client::{ApiError, Client};
use crate::error::Problem;
use crate::kubectl::{Kubectl, Target};
use crate::os;
use crate::porter::{OutputSource, Step};
use crate::settings::given;

/// How many kubectl processes read at once.
pub const AT_ONCE: usize = 4;

pub enum Printed {
    Bytes(Vec<u8>),
    /// The object or its kind is not there, and may yet come.
    NotFound(String),
    /// The same for an item of a list.
    Absent(String),
}

/// Fails on a template that kubectl cannot parse, so that this shows before the first write.
pub async fn check_syntax(step: &Step) -> Result<()> {
    let Ok(kubectl) = Kubectl::on_path() else {
        return Ok(());
    };
    let of_outputs = step
        .outputs
        .iter()
        .filter_map(|output| match output.source() {
            Ok(OutputSource::Object { json_path, .. }) => Some(json_path),
            _ => None,
        });
    let templates = of_outputs.chain(
        step.wait_targets()
            .into_iter()
            .filter_map(|target| given(&target.json_path)),
    );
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
        Err(error) if error.to_string().contains("cannot be parsed") => Err(error),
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
    let (output_flag, namespace_flag) = (
        format!("--output=jsonpath={template}"),
        format!("--namespace={namespace}"),
    );
    let mut retries = cluster.retries();
    loop {
        let mut command = cluster
            .kubectl
            .command(&cluster.target, &["get", &output_flag, &namespace_flag]);
        let asked = command.args(["--", resource_type, name]).output();
        let error = match crate::client::REPLY_DEADLINE.start().within(asked).await {
            None => ApiError::no_reply("`kubectl get` got no reply"),
            Some(output) => match interpret(output?, template) {
                Ok(printed) => return printed,
                Err(error) => error,
            },
        };
        if error.is_not_found() || error.says("doesn't have a resource type") {
            return Ok(Printed::NotFound(error.message));
        }
        if !error.is_transient() {
            bail!(error);
        }
        retries.after(error).await?;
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
    if let Some((_, cause)) = stderr.split_once("error parsing jsonpath") {
        let cause = cause
            .trim()
            .strip_prefix(template)
            .unwrap_or(cause)
            .trim_matches([',', ' ', '\n']);
        return Ok(Err(anyhow!(
            "the JSONPath `{template}` cannot be parsed: {cause}"
        )));
    }
    if !stderr.contains("error executing jsonpath") {
        return Err(ApiError::from_kubectl(&stderr));
    }
    // kubectl's own words would show the whole object, Secret data included.
    Ok(match stderr.contains("array index out of bounds") {
        true => Ok(Printed::Absent(format!(
            "an index in `{template}` is out of bounds"
        ))),
        false => Err(anyhow!(
            Problem::new(format!("the JSONPath `{template}` does not fit the object"))
                .hint("indexes and filters need a list")
        )),
    })
}
