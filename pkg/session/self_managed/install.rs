//! From wherever the cluster is to managing itself. An upgrade and a status are the last stage of that.

use anyhow::{Result, bail};

use super::places::Places;
use super::whereabouts::Whereabouts;
use crate::capi::lifecycle::kubeconfig;
use crate::engine::Mode;
use crate::error::Problem;
use crate::porter::Step;
use crate::session::outputs;
use crate::session::route::{Route, StepTarget};
use crate::session::workload::keep_kubeconfig;

pub async fn run(mut places: Places<'_>, whereabouts: Whereabouts) -> Result<()> {
    let (turn, stages) = (places.turn, places.stages);
    let name = &stages.cluster.name;
    match whereabouts {
        Whereabouts::InItself => manage(&places, &stages.management, &places.own()).await?,
        Whereabouts::OutOfReach { problem, .. } if turn.mode() == Mode::Preview => {
            places.warn_of_approximation(problem);
            let own = StepTarget {
                exists: false,
                ..places.own()
            };
            return manage(&places, &stages.management, &own).await;
        }
        Whereabouts::OutOfReach { problem, .. } => bail!(problem),
        Whereabouts::MovingOut | Whereabouts::BeingDeleted => bail!(
            Problem::new(format!("the cluster `{name}` is being uninstalled"))
                .hint("run the uninstall again, which finishes it")
        ),
        Whereabouts::Nowhere if !turn.is_install() => {
            bail!(Problem::new(format!("there is no cluster `{name}`")).hint("install it"))
        }
        _ if turn.step.is_status() => bail!(
            Problem::new(format!("the cluster `{name}` does not manage itself yet"))
                .hint("run the install again, which finishes it")
        ),
        Whereabouts::MovingIn => pivot(&mut places, &stages.management).await?,
        Whereabouts::Nowhere | Whereabouts::OnBootstrap => {
            let bootstrap = places.ensure_bootstrap(&stages.creation).await?;
            if matches!(whereabouts, Whereabouts::Nowhere) && places.is_real() {
                places.empty_kubeconfig()?;
            }
            let title = format!("the providers and `{name}` on the bootstrap cluster");
            turn.stage(title, &stages.creation, &Route::to(&bootstrap))
                .await?;
            let title = format!("the providers on `{name}`");
            turn.stage(title, &stages.providers, &Route::to(&places.own()))
                .await?;
            pivot(&mut places, &stages.adoption).await?;
        }
    }
    if places.bootstrap.is_some() {
        places.note_departure().await?;
    }
    places.remove_local().await
}

/// `then` is for the cluster itself, once it has moved.
async fn pivot(places: &mut Places<'_>, then: &Step) -> Result<()> {
    let bootstrap = places.ensure_bootstrap(&places.stages.creation).await?;
    places.move_in(&bootstrap).await?;
    if places.is_real() {
        return manage(places, then, &places.own()).await;
    }
    // The plan has shown all of it on the bootstrap cluster.
    outputs::write_unknown(places.turn.script, places.turn.step)
}

/// The step as it is written, with its waits and outputs.
async fn manage(places: &Places<'_>, step: &Step, own: &StepTarget) -> Result<()> {
    let (turn, stages) = (places.turn, places.stages);
    let title = format!("`{}` as its own management cluster", stages.cluster.name);
    turn.stage(title, step, &Route::to(own)).await?;
    if !places.is_real() {
        return Ok(());
    }
    // Cluster API renews the certificate in its Secret, and the one in the file expires.
    let client = turn.connect(&own.target).await?;
    if let Some(issued) = kubeconfig::read(&client, &stages.cluster).await?
        && kubeconfig::renews(&issued, &places.kubeconfig()?)
        && kubeconfig::leads_to_own_manager(&client, &issued, &stages.cluster).await?
    {
        keep_kubeconfig(turn.script, Mode::Execute, &stages.kubeconfig, &issued)?;
    }
    Ok(())
}
