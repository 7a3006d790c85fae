//! A workload cluster's kubeconfig, and asking that cluster with it.

use std::io::Write;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{progress, readiness};
use crate::client::{ApiError, ApiResource, Client};
use crate::engine::Readiness;
use crate::object::{Fields, FieldsMut, ObjectId};
use crate::os;
use crate::settings::Timeout;
use crate::yaml;

const PATIENCE: Timeout = Timeout::seconds(20);

/// As it is now, whether or not the cluster answers.
pub async fn read(management: &Client, cluster: &ObjectId) -> Result<Option<Vec<u8>>> {
    let name = format!("{}-kubeconfig", cluster.name);
    let secret = management
        .get(&ApiResource::secrets(), &cluster.namespace, &name)
        .await?;
    let value = BASE64_STANDARD
        .decode(secret.unwrap_or_default().text("/data/value"))
        .unwrap_or_default();
    Ok(Some(value).filter(|value| !value.is_empty()))
}

/// Waits until the control plane answers to it. Nodes need not be ready, as they are not without a network plugin.
pub async fn wait_for(
    management: &Client,
    cluster: &ObjectId,
    timeout: Timeout,
) -> Result<Vec<u8>> {
    wait_seeing(management, cluster, timeout, |_| Ok(())).await
}

/// [`wait_for`], where `seen` gets the kubeconfig as soon as it exists.
pub async fn wait_seeing(
    management: &Client,
    cluster: &ObjectId,
    timeout: Timeout,
    seen: impl Fn(&[u8]) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut kubeconfig = None;
    progress::poll(cluster, "reachable", timeout, async || {
        kubeconfig = read(management, cluster).await?;
        kubeconfig.as_deref().map(&seen).transpose()?;
        let reason = match &kubeconfig {
            None => format!("secret/{}-kubeconfig does not exist yet", cluster.name),
            Some(kubeconfig) => match ask(management, kubeconfig, "/version").await? {
                Ok(_) => return Ok(Readiness::Ready),
                Err(error) => format!("its control plane does not answer: {error}"),
            },
        };
        Ok(match super::read(management, cluster).await? {
            Some(live) if !live.is_terminating() => match readiness::verdict(&live) {
                Some(Readiness::Waiting(state)) => Readiness::Waiting(format!("{reason}; {state}")),
                Some(Readiness::Failed(failure)) => Readiness::Failed(failure),
                _ => Readiness::Waiting(reason),
            },
            _ => Readiness::Failed("it has been deleted".into()),
        })
    })
    .await?;
    Ok(kubeconfig.unwrap_or_default())
}

/// Whether `kubeconfig` works, and finds the very Cluster that `management` has.
pub async fn leads_to_own_manager(
    management: &Client,
    kubeconfig: &[u8],
    cluster: &ObjectId,
) -> Result<bool> {
    let Some((resource, live)) = super::locate(management, cluster).await? else {
        return Ok(false);
    };
    let path = resource.path(&cluster.namespace, &cluster.name);
    let seen = ask(management, kubeconfig, &path).await?;
    Ok(seen.is_ok_and(|seen| seen.uid() == live.uid()))
}

/// What the cluster of `kubeconfig` has at `path`, or null if it answers without showing it.
pub(super) async fn ask(
    management: &Client,
    kubeconfig: &[u8],
    path: &str,
) -> Result<Result<Value, ApiError>> {
    let mut config = parse(kubeconfig);
    // kubectl would turn to its default address, or to a pod's own credentials.
    if server_of(kubeconfig).is_none() {
        return Ok(Err(ApiError::refusal(
            "its Secret holds no kubeconfig whose current context names a server",
        )));
    }
    let had_plugin = drop_plugins(&mut config);
    let mut file = tempfile::NamedTempFile::new_in(os::private_folder()?)?;
    file.write_all(config.to_string().as_bytes())
        .context("cannot write a temporary kubeconfig")?;
    let asking = management.kubectl_get_raw(file.path(), path);
    let Some(output) = PATIENCE.start().within(asking).await else {
        return Ok(Err(ApiError::no_reply(format!(
            "no answer within {PATIENCE}"
        ))));
    };
    let output = output?;
    if output.status.success() {
        return Ok(Ok(
            serde_json::from_slice(&output.stdout).unwrap_or_default()
        ));
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let error = ApiError::from_kubectl(&complaint);
    let is_answer =
        error.is_forbidden() || error.is_not_found() || (had_plugin && error.is_unauthorized());
    Ok(if is_answer {
        Ok(Value::Null)
    } else {
        Err(ApiError::no_reply(
            complaint.trim().lines().last().unwrap_or(""),
        ))
    })
}

/// Whether `issued` is a new client certificate for a file that has one. A token may last only minutes, and an auth
/// plugin is the user's choice.
pub fn renews(issued: &[u8], kept: &[u8]) -> bool {
    let has_certificate = |kubeconfig| {
        !parse(kubeconfig)
            .text("/users/0/user/client-certificate-data")
            .is_empty()
    };
    issued != kept && has_certificate(issued) && has_certificate(kept)
}

fn parse(kubeconfig: &[u8]) -> Value {
    let parsed = yaml::decode(kubeconfig, "").and_then(|text| yaml::parse_value(&text, ""));
    parsed.unwrap_or_default()
}

/// That of its current context.
pub fn server_of(kubeconfig: &[u8]) -> Option<String> {
    let config = parse(kubeconfig);
    let named = |list: &str, name: &str| {
        config
            .items(list)
            .iter()
            .find(|entry| entry["name"] == name)
    };
    named("/contexts", config.text("/current-context"))
        .and_then(|context| named("/clusters", context.text("/context/cluster")))
        .map(|cluster| cluster.text("/cluster/server").to_owned())
        .filter(|server| !server.is_empty())
}

/// Whoever can write the Secret must not get to run a program, or have a file sent, merely because we look.
fn drop_plugins(config: &mut Value) -> bool {
    let mut had_any = false;
    for entry in config
        .get_mut("users")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        if ["exec", "auth-provider", "tokenFile"]
            .iter()
            .any(|field| !entry["user"][field].is_null())
        {
            entry
                .map_at(&[])
                .insert("user".into(), json!({"token": "none"}));
            had_any = true;
        }
    }
    had_any
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_certificate_is_renewed_and_only_by_another() {
        let with = |user: &str| format!("users: [{{name: admin, user: {{{user}}}}}]").into_bytes();
        let (old, new) = (
            with("client-certificate-data: YQ=="),
            with("client-certificate-data: Yg=="),
        );
        assert!(renews(&new, &old) && !renews(&old, &old));
        assert!(!renews(&with("token: brief"), &old));
        assert!(!renews(&new, &with("exec: {command: login}")));
    }
}
