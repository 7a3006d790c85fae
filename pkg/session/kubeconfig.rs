//! The output `kubeConfigOf`.

use anyhow::{Result, bail};

use super::run::StepRun;
use crate::capi::lifecycle::{self, kubeconfig};
use crate::capi::pivot::record;
use crate::capi::template::CheckedEntry;
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

/// Empty in a dry run whose cluster is only planned, and in an uninstall whose cluster is gone.
pub async fn of(run: &StepRun<'_>, name: &str, namespace: Option<&str>) -> Result<Vec<u8>> {
    let Some(management) = run.view.client else {
        return Ok(Vec::new());
    };
    // An uninstall must get on also with a cluster that never came up, or that its last attempt deleted.
    let waits = run.is_real() && !run.action().is_uninstall();
    let id_of = |entry: &CheckedEntry| {
        lifecycle::cluster_id(
            entry.namespace.as_deref().unwrap_or(run.namespace),
            &entry.name,
        )
    };
    let entries = run.step.work.clusters().iter().map(id_of);
    let own = entries
        .chain(run.applied_clusters())
        .find(|id| id.name == name);
    let mut namespaces = match namespace.or(own.as_ref().map(|id| id.namespace.as_str())) {
        Some(namespace) => vec![namespace],
        None => vec![run.namespace, &management.context.namespace],
    };
    namespaces.dedup();
    for namespace in &namespaces {
        let id = lifecycle::cluster_id(namespace, name);
        if let Some(record) = record::read(management, namespace, name).await? {
            event::note(format_args!(
                "the kubeconfig of `{name}` is the one that it had when it left for {}",
                record.target
            ));
            return Ok(record.kubeconfig);
        }
        match lifecycle::read(management, &id).await? {
            Some(_) if waits => {
                return kubeconfig::wait_for(
                    management,
                    &id,
                    run.step.options.timeout.unwrap_or(lifecycle::TIMEOUT),
                )
                .await;
            }
            Some(live) if !live.is_terminating() => {
                return Ok(kubeconfig::read(management, &id).await?.unwrap_or_default());
            }
            _ => {}
        }
    }
    if waits {
        bail!(
            Problem::new(format!(
                "there is no Cluster `{name}` in `{}`",
                namespaces.join("` or `")
            ))
            .hint("check `kubeConfigOf`, and the output's `namespace`")
        );
    }
    Ok(Vec::new())
}
