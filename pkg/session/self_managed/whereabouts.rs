//! Where the Cluster is, from all that both places and the kubeconfig's file tell.

use anyhow::{Result, bail, ensure};

use super::places::{OwnSide, Places};
use crate::capi::lifecycle::kubeconfig;
use crate::capi::pivot::presence::ClusterPresence;
use crate::capi::pivot::record;
use crate::client::ConnectError;
use crate::engine::Mode;
use crate::error::Problem;
use crate::event;
use crate::session::workload::keep_kubeconfig;

/// In the order of a cluster's life.
pub enum Whereabouts {
    /// It has not been made, or has been deleted.
    Nowhere,
    OnBootstrap,
    MovingIn,
    InItself,
    MovingOut,
    BeingDeleted,
    /// It may well exist. `may_be_gone` is false where its server has answered.
    OutOfReach {
        problem: Problem,
        may_be_gone: bool,
    },
}

pub async fn find(places: &mut Places<'_>) -> Result<Whereabouts> {
    let turn = places.turn;
    let mut own = places.look_at_own().await?;
    let is_settled = matches!(&own, OwnSide::Answers(it) if it.is_here && !it.is_leaving);
    // An install may have left its move open, or a local cluster behind.
    let may_tidy = turn.script.script.action.is_install() && !turn.step.is_status();
    if is_settled && !turn.is_uninstall() && !may_tidy {
        return Ok(Whereabouts::InItself);
    }
    let bootstrap = match places.look_at_bootstrap().await {
        Ok(presence) => presence,
        Err(error) => return without_bootstrap(places, own, is_settled, error),
    };
    if matches!(own, OwnSide::Silent(_)) && places.has_stale_kubeconfig().await? {
        own = OwnSide::EmptyFile;
    }
    if matches!(own, OwnSide::NoFile | OwnSide::EmptyFile)
        && let Some(content) = kubeconfig_of_move(places, &bootstrap).await?
    {
        let file = &places.stages.kubeconfig;
        event::note(format_args!(
            "taking the lost `{}` from the bootstrap cluster",
            file.display()
        ));
        keep_kubeconfig(turn.script, turn.mode(), file, &content)?;
        own = places.look_at_own().await?;
    }
    match own {
        OwnSide::Answers(_) if bootstrap.is_leaving => Ok(Whereabouts::MovingIn),
        OwnSide::Answers(own) if own.is_leaving => Ok(Whereabouts::MovingOut),
        OwnSide::Answers(own) if own.is_here => Ok(Whereabouts::InItself),
        _ if bootstrap.is_doomed => Ok(Whereabouts::BeingDeleted),
        own if bootstrap.is_here && !bootstrap.is_leaving => {
            if !matches!(own, OwnSide::NoFile | OwnSide::EmptyFile) {
                check_is_the_same(places).await?;
            }
            Ok(Whereabouts::OnBootstrap)
        }
        OwnSide::Answers(own) => bail!(managed_elsewhere(places, &own)),
        OwnSide::Silent(error) => Ok(silent(places, error, bootstrap.record.is_some())),
        own => without_kubeconfig(places, &own, &bootstrap).await,
    }
}

/// A move has no record yet when it begins, and none any more while it is undone. The source is whole then.
async fn kubeconfig_of_move(
    places: &Places<'_>,
    bootstrap: &ClusterPresence,
) -> Result<Option<Vec<u8>>> {
    match &bootstrap.record {
        Some(record) => Ok(Some(record.kubeconfig.clone()).filter(|it| !it.is_empty())),
        None if bootstrap.is_leaving => issued_on_bootstrap(places).await,
        None => Ok(None),
    }
}

async fn issued_on_bootstrap(places: &Places<'_>) -> Result<Option<Vec<u8>>> {
    let Some(bootstrap) = &places.bootstrap else {
        return Ok(None);
    };
    let client = places.turn.connect(&bootstrap.target).await?;
    kubeconfig::read(&client, &places.stages.cluster).await
}

fn without_bootstrap(
    places: &Places<'_>,
    own: OwnSide,
    is_settled: bool,
    error: anyhow::Error,
) -> Result<Whereabouts> {
    let (turn, problem) = (places.turn, Problem::of(&error));
    let is_preview = turn.mode() == Mode::Preview;
    match own {
        _ if is_settled && (is_preview || !turn.is_uninstall()) => {
            event::warn(problem.within("going on, since the cluster manages itself"));
            Ok(Whereabouts::InItself)
        }
        OwnSide::NoFile | OwnSide::EmptyFile if is_preview && turn.is_install() => {
            places.warn_of_approximation(problem);
            Ok(Whereabouts::Nowhere)
        }
        OwnSide::NoFile | OwnSide::EmptyFile if !turn.is_install() => {
            event::warn(problem);
            Ok(lost(places, None))
        }
        OwnSide::Silent(silence) if is_preview || !turn.is_install() => {
            event::warn(problem);
            Ok(silent(places, silence, false))
        }
        _ => Err(error),
    }
}

/// Neither place has the Cluster.
async fn without_kubeconfig(
    places: &Places<'_>,
    own: &OwnSide,
    bootstrap: &ClusterPresence,
) -> Result<Whereabouts> {
    let (turn, cluster) = (places.turn, &places.stages.cluster);
    if let Some(local) = places.local
        && local.departure(cluster).is_set().await?
    {
        let command = format!("run `docker volume rm {}`", local.departure(cluster).volume);
        return Ok(lost(places, Some(command)));
    }
    if bootstrap.record.is_some() || bootstrap.is_leaving || bootstrap.is_arriving {
        let secret = record::secret_name(&cluster.name);
        let command = format!("delete secret/{secret} from the bootstrap cluster");
        return Ok(lost(places, Some(command)));
    }
    // The installation's own bootstrap cluster would have a record of any move. Another may not be the one it began on.
    let has_begun = match places.local {
        Some(local) => places.bootstrap.is_some() || local.unfinished().is_set().await?,
        None => false,
    };
    if turn.is_install() || matches!(own, OwnSide::EmptyFile) || (has_begun && turn.is_uninstall())
    {
        return Ok(Whereabouts::Nowhere);
    }
    Ok(lost(places, None))
}

/// A namesake on the bootstrap cluster must neither replace the kubeconfig nor be deleted for it.
async fn check_is_the_same(places: &Places<'_>) -> Result<()> {
    let (cluster, file) = (&places.stages.cluster, places.stages.kubeconfig.display());
    let issued = issued_on_bootstrap(places).await?.unwrap_or_default();
    let server = kubeconfig::server_of(&places.kubeconfig()?);
    ensure!(
        server.is_some() && server == kubeconfig::server_of(&issued),
        Problem::new(format!(
            "`{file}` is not the kubeconfig of the bootstrap cluster's {}",
            cluster.qualified()
        ))
        .hint("check which bootstrap cluster the step has, or move that file away")
    );
    Ok(())
}

/// `forget` is how to remove the sign that the cluster exists.
fn lost(places: &Places<'_>, forget: Option<String>) -> Whereabouts {
    let (name, file) = (
        &places.stages.cluster.name,
        places.stages.kubeconfig.display(),
    );
    let (verb, way_out) = match forget {
        Some(forget) => (
            "manages",
            format!("if the cluster no longer exists, {forget}"),
        ),
        None if places.turn.is_uninstall() => (
            "may manage",
            "if there is no such cluster, give the step `ifUnreachable: skip`".into(),
        ),
        None => (
            "may manage",
            "if there is no such cluster, install it".into(),
        ),
    };
    let problem = Problem::new(format!(
        "the cluster `{name}` {verb} itself, and its kubeconfig `{file}` is lost"
    ))
    .hint(
        "to recover, put an admin kubeconfig at that path, in a bundle as a file credential; each \
         control plane machine has one as `/etc/kubernetes/admin.conf`",
    )
    .hint(way_out);
    Whereabouts::OutOfReach {
        problem,
        may_be_gone: true,
    }
}

/// `has_record` is whether the bootstrap cluster has the record of its move, which would fill an emptied file again.
fn silent(places: &Places<'_>, error: ConnectError, has_record: bool) -> Whereabouts {
    let (name, file) = (
        &places.stages.cluster.name,
        places.stages.kubeconfig.display(),
    );
    let way_out = if places.turn.is_uninstall() {
        "give the step `ifUnreachable: skip`".into()
    } else if has_record {
        let secret = record::secret_name(name);
        format!(
            "delete secret/{secret} from the bootstrap cluster, empty `{file}` and install it again"
        )
    } else {
        format!("empty `{file}` and install it again")
    };
    let problem = Problem::new(format!(
        "cannot ask the cluster `{name}` through `{file}`: {}",
        error.reason()
    ))
    .hint(format!(
        "run this again when it answers; if it no longer exists, {way_out}"
    ));
    Whereabouts::OutOfReach {
        problem,
        may_be_gone: matches!(
            error,
            ConnectError::Unreachable {
                may_be_gone: true,
                ..
            }
        ),
    }
}

fn managed_elsewhere(places: &Places<'_>, own: &ClusterPresence) -> Problem {
    let (cluster, file) = (&places.stages.cluster, places.stages.kubeconfig.display());
    let problem = Problem::new(format!(
        "the cluster of `{file}` runs, but neither it nor the bootstrap cluster manages {}",
        cluster.qualified()
    ));
    match &own.record {
        Some(record) => problem.hint(format!(
            "it has moved to {}; make that the step's cluster",
            record.target
        )),
        None => problem
            .hint("check the cluster's `name` and `namespace`")
            .hint("run this with the bootstrap cluster, or on the Docker host, that it began on"),
    }
}
