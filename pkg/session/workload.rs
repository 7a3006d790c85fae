//! The way to a step's workload clusters, for their `manifests`.

use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::route::StepTarget;
use super::run::{ScriptRun, StepRun};
use crate::capi::lifecycle::{self, kubeconfig};
use crate::capi::pivot::record;
use crate::engine::Mode;
use crate::kubectl::Target;
use crate::object::secrets;
use crate::os;
use crate::porter::ClusterSetup;

/// A real run waits until the cluster answers.
pub async fn reach(run: &StepRun<'_>, setup: &ClusterSetup) -> Result<StepTarget> {
    let namespace = setup.namespace.as_deref().unwrap_or(run.namespace);
    let id = lifecycle::cluster_id(namespace, &setup.name);
    let planned = StepTarget::planned(id.qualified());
    let Some(management) = run.view.client else {
        return Ok(planned);
    };
    let keep = |content: &[u8]| match &setup.kubeconfig {
        Some(file) => keep_kubeconfig(run.script, run.view.mode, file, content),
        None => in_private_file(content),
    };
    let content = match record::read(management, namespace, &setup.name).await? {
        Some(record) => record.kubeconfig,
        None if run.view.mode == Mode::Execute => {
            let timeout = run.step.options.timeout.unwrap_or(lifecycle::TIMEOUT);
            let seen = |content: &[u8]| keep(content).map(drop);
            kubeconfig::wait_seeing(management, &id, timeout, seen).await?
        }
        None => kubeconfig::read(management, &id).await?.unwrap_or_default(),
    };
    if content.is_empty() && run.view.mode != Mode::Execute {
        return Ok(planned);
    }
    Ok(StepTarget::at(keep(&content)?))
}

/// Only a real run writes `file`. Any other leaves it as it is, and leads later steps to a private copy.
pub fn keep_kubeconfig(
    script: &ScriptRun<'_>,
    mode: Mode,
    file: &Path,
    content: &[u8],
) -> Result<Target> {
    let copy = in_private_file(content)?;
    if mode != Mode::Execute {
        let diverted = std::path::absolute(file)?;
        let mut all = script.diverted.borrow_mut();
        all.extend(copy.kubeconfig.clone().map(|copy| (diverted, copy)));
    } else if !std::fs::read(file).is_ok_and(|present| present == content) {
        os::write_file(file, content, 0o600)
            .with_context(|| format!("cannot write `{}`", file.display()))?;
        script.connections.forget();
    }
    Ok(copy)
}

/// Named by its content, since connections are told apart by their files.
fn in_private_file(content: &[u8]) -> Result<Target> {
    secrets::known().learn(&String::from_utf8_lossy(content));
    let digest = hex::encode(&Sha256::digest(content)[..8]);
    let file = os::private_folder()?.join(format!("{digest}.kubeconfig"));
    os::write_file(&file, content, 0o600).context("cannot write a temporary kubeconfig")?;
    Ok(Target {
        context: None,
        kubeconfig: Some(file),
    })
}
