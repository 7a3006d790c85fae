//! From wherever the cluster is to gone. It cannot delete itself, so it moves out to the bootstrap cluster first.

use anyhow::{Context, Result, bail, ensure};

use super::places::{OwnSide, Places};
use super::whereabouts::Whereabouts;
use crate::capi::lifecycle;
use crate::capi::pivot::presence::{self, ClusterPresence};
use crate::error::Problem;
use crate::event;
use crate::object::ObjectId;
use crate::object::annotations::{self, KEEP};
use crate::object::references::class_of;
use crate::session::route::{Route, StepTarget};
use crate::session::{local, outputs};

pub async fn run(mut places: Places<'_>, whereabouts: Whereabouts) -> Result<()> {
    let (turn, stages) = (places.turn, places.stages);
    match whereabouts {
        Whereabouts::OutOfReach {
            problem,
            may_be_gone: true,
        } if turn.step.skips_unreachable => {
            event::warn(format_args!(
                "skipping this step, as `ifUnreachable` allows; nothing was deleted: {}",
                problem.message
            ));
            return outputs::write_empty(turn.script, turn.step);
        }
        Whereabouts::OutOfReach { problem, .. } if places.is_real() => bail!(problem),
        Whereabouts::OutOfReach { problem, .. } => {
            places.warn_of_approximation(problem);
            let own = StepTarget {
                exists: false,
                ..places.own()
            };
            move_out(&mut places, &own).await?;
        }
        Whereabouts::MovingIn => {
            // Only its own run can finish or undo a move.
            let bootstrap = places.ensure_bootstrap(&stages.providers).await?;
            places.move_in(&bootstrap).await?;
            if places.is_real() {
                check_can_leave(&places).await?;
            }
            let own = StepTarget {
                exists: places.is_real(),
                ..places.own()
            };
            move_out(&mut places, &own).await?;
        }
        Whereabouts::InItself | Whereabouts::MovingOut => {
            check_can_leave(&places).await?;
            let own = places.own();
            move_out(&mut places, &own).await?;
        }
        Whereabouts::OnBootstrap | Whereabouts::BeingDeleted => delete(&places, true).await?,
        Whereabouts::Nowhere => {
            event::note(format_args!(
                "there is no cluster `{}`",
                stages.cluster.name
            ));
            clear_away(&places).await?;
        }
    }
    places.remove_local().await
}

/// The deletion would pass over it or refuse it, and so strand it on the bootstrap cluster.
fn check_can_go(places: &Places<'_>, found: &ClusterPresence) -> Result<()> {
    ensure!(
        !annotations::says(&found.live, KEEP, "true"),
        Problem::new(format!(
            "{} has the annotation `{KEEP}`",
            places.stages.cluster.qualified()
        ))
        .hint("remove that annotation to delete the cluster")
    );
    // That pause is the move's own.
    if found.is_leaving {
        return Ok(());
    }
    lifecycle::check_is_not_paused(&found.live)
}

async fn ask_own(places: &Places<'_>) -> Result<ClusterPresence> {
    match places.look_at_own().await? {
        OwnSide::Answers(own) => Ok(own),
        _ => bail!(
            "the cluster `{}` no longer answers",
            places.stages.cluster.name
        ),
    }
}

async fn check_can_leave(places: &Places<'_>) -> Result<()> {
    let own = ask_own(places).await?;
    check_can_go(places, &own)?;
    let client = places.turn.connect(&places.own().target).await?;
    let planned = places
        .turn
        .script
        .state
        .planned(&client.key(), places.turn.mode());
    let staying = own.others.iter().filter(|other| !planned.deletes(other));
    let others: Vec<String> = staying.map(ObjectId::qualified).collect();
    ensure!(
        others.is_empty(),
        Problem::new(format!(
            "`{}` also manages {}, whose machines would be left with nothing to manage or delete \
             them",
            places.stages.cluster.name,
            others.join(", ")
        ))
        .hint("delete those Clusters or `move` them first")
    );
    Ok(())
}

/// A move overwrites nothing, and the class that the install left on the bootstrap cluster has missed every upgrade.
async fn make_way_for_class(places: &Places<'_>, bootstrap: &StepTarget) -> Result<()> {
    let Some(removal) = &places.stages.class_removal else {
        return Ok(());
    };
    let (turn, own) = (places.turn, ask_own(places).await?);
    if own.is_leaving
        || class_of(&own.live).is_none()
        || !presence::holdings(&*turn.connect(&bootstrap.target).await?)
            .await?
            .is_empty()
    {
        return Ok(());
    }
    let title = "remove the step's ClusterClasses from the bootstrap cluster";
    turn.stage(title, removal, &Route::to(bootstrap)).await
}

/// And deletes it there.
async fn move_out(places: &mut Places<'_>, own: &StepTarget) -> Result<()> {
    let (turn, stages) = (places.turn, places.stages);
    places.note_departure().await?;
    let is_new = places.bootstrap.is_none();
    let bootstrap = places.ensure_bootstrap(&stages.providers).await?;
    let title = "the providers on the bootstrap cluster";
    turn.stage(title, &stages.providers, &Route::to(&bootstrap))
        .await?;
    if own.exists && !is_new {
        make_way_for_class(places, &bootstrap).await?;
    }
    let title = format!("move `{}` out of itself", stages.cluster.name);
    turn.stage(title, &stages.moving, &Route::between(own, &bootstrap))
        .await?;
    delete(places, places.is_real()).await
}

/// `has_arrived` is false in a preview whose move is only planned.
async fn delete(places: &Places<'_>, has_arrived: bool) -> Result<()> {
    let (turn, stages) = (places.turn, places.stages);
    let mut bootstrap = places
        .bootstrap
        .clone()
        .context("there is no bootstrap cluster")?;
    bootstrap.exists &= has_arrived;
    if let Some(writer) = turn.writer(&bootstrap.target).await? {
        let found = ClusterPresence::read(&writer, &stages.cluster).await?;
        check_can_go(places, &found)?;
        if !found.is_doomed {
            supply(places, &bootstrap).await;
        }
        presence::doom(&writer, &stages.cluster).await?;
    } else {
        supply(places, &bootstrap).await;
    }
    let title = format!(
        "delete `{}` from the bootstrap cluster",
        stages.cluster.name
    );
    turn.stage(title, &stages.deletion, &Route::to(&bootstrap))
        .await?;
    if places.is_real() {
        places.note_deletion().await?;
        places.empty_kubeconfig()?;
    }
    leave(places, &bootstrap).await
}

/// The providers may need more to delete the cluster than has moved with it, such as credentials in another namespace.
async fn supply(places: &Places<'_>, bootstrap: &StepTarget) {
    let Some(supplies) = &places.stages.supplies else {
        return;
    };
    let (title, route) = (
        "what the bootstrap cluster lacks of the step's `manifests`",
        Route::to(bootstrap),
    );
    if let Err(error) = places.turn.stage(title, supplies, &route).await {
        event::warn(Problem::of(&error).within("deleting the cluster all the same"));
    }
}

/// What an install that made no Cluster has left, or an uninstall that has deleted it.
async fn clear_away(places: &Places<'_>) -> Result<()> {
    let turn = places.turn;
    if places.is_real() {
        places.empty_kubeconfig()?;
    }
    match (&places.bootstrap, places.local) {
        (Some(bootstrap), _) => {
            turn.run(&places.stages.deletion, &Route::to(bootstrap))
                .await?;
            return leave(places, bootstrap).await;
        }
        (None, Some(local)) => local::sweep(turn, local).await?,
        (None, _) => {}
    }
    outputs::write_empty(turn.script, turn.step)
}

/// Takes from the bootstrap cluster what the step has put there.
async fn leave(places: &Places<'_>, bootstrap: &StepTarget) -> Result<()> {
    if places.local.is_none() {
        remove_providers(places, bootstrap).await?;
    }
    // Last, since a rerun may have nothing else to tell that the cluster is gone.
    if bootstrap.exists
        && let Some(writer) = places.turn.writer(&bootstrap.target).await?
    {
        presence::forget_doom(&writer, &places.stages.cluster).await?;
    }
    Ok(())
}

async fn remove_providers(places: &Places<'_>, bootstrap: &StepTarget) -> Result<()> {
    let (turn, stages) = (places.turn, places.stages);
    let mut others = Vec::new();
    if bootstrap.exists {
        others = presence::holdings(&*turn.connect(&bootstrap.target).await?).await?;
        others.retain(|other| *other != stages.cluster);
    }
    if let Some(other) = others.first() {
        event::note(format_args!(
            "the bootstrap cluster keeps its providers, since it has {}",
            other.qualified()
        ));
        return Ok(());
    }
    let title = "remove the providers from the bootstrap cluster";
    turn.stage(title, &stages.provider_removal, &Route::to(bootstrap))
        .await
}
