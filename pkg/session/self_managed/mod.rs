//! `selfManaged`: ordinary steps, chosen by where the Cluster is now. So a run that was cut short needs no checkpoint.

mod install;
mod places;
mod uninstall;
mod whereabouts;

use anyhow::Result;

use super::turn::StepTurn;
use crate::capi::local::LocalCluster;
use crate::porter::SelfManaged;
use places::Places;

/// `local` is the bootstrap cluster, where that is a local one.
pub async fn run(
    turn: StepTurn<'_>,
    stages: &SelfManaged,
    local: Option<&LocalCluster>,
) -> Result<()> {
    let mut places = Places::new(turn, stages, local);
    let whereabouts = whereabouts::find(&mut places).await?;
    if turn.is_uninstall() {
        uninstall::run(places, whereabouts).await
    } else {
        install::run(places, whereabouts).await
    }
}
