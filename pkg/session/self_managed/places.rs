//! The two places where the Cluster can be, the bootstrap cluster and the cluster itself, and looking into each.

use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};

use crate::capi::local::{LocalCluster, join_network};
use crate::capi::pivot::presence::ClusterPresence;
use crate::client::ConnectError;
use crate::engine::Mode;
use crate::error::Problem;
use crate::event;
use crate::kubectl::Target;
use crate::os;
use crate::porter::{SelfManaged, Step};
use crate::session::local;
use crate::session::route::{Route, StepTarget};
use crate::session::turn::StepTurn;

pub struct Places<'a> {
    pub turn: StepTurn<'a>,
    pub stages: &'a SelfManaged,
    pub local: Option<&'a LocalCluster>,
    /// Once it has answered or been made.
    pub bootstrap: Option<StepTarget>,
}

/// What the cluster's kubeconfig leads to.
pub enum OwnSide {
    NoFile,
    /// As an uninstall leaves it.
    EmptyFile,
    Silent(ConnectError),
    Answers(ClusterPresence),
}

impl<'a> Places<'a> {
    pub fn new(
        turn: StepTurn<'a>,
        stages: &'a SelfManaged,
        local: Option<&'a LocalCluster>,
    ) -> Self {
        Self {
            turn,
            stages,
            local,
            bootstrap: None,
        }
    }

    pub fn is_real(&self) -> bool {
        self.turn.mode() == Mode::Execute
    }

    /// In a preview, it need not exist yet.
    pub fn own(&self) -> StepTarget {
        let target = self.turn.script.locate(Target {
            context: None,
            kubeconfig: Some(self.stages.kubeconfig.clone()),
        });
        let has_content = self.kubeconfig_at(&target).is_ok_and(|it| !it.is_empty());
        StepTarget {
            exists: has_content || self.turn.mode() != Mode::Preview,
            target,
        }
    }

    pub fn kubeconfig(&self) -> std::io::Result<Vec<u8>> {
        self.kubeconfig_at(&self.own().target)
    }

    /// An empty file says that there is no cluster, where a missing one may have been lost.
    pub fn empty_kubeconfig(&self) -> Result<()> {
        let file = &self.stages.kubeconfig;
        self.turn.script.connections.forget();
        os::write_file(file, b"", 0o600)
            .with_context(|| format!("cannot empty `{}`", file.display()))
    }

    fn kubeconfig_at(&self, target: &Target) -> std::io::Result<Vec<u8>> {
        std::fs::read(
            target
                .kubeconfig
                .as_ref()
                .unwrap_or(&self.stages.kubeconfig),
        )
    }

    pub async fn look_at_own(&self) -> Result<OwnSide> {
        let file = self.stages.kubeconfig.display();
        match self.kubeconfig() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(OwnSide::NoFile),
            Err(error) => return Err(error).context(format!("cannot read `{file}`")),
            Ok(content) if content.trim_ascii().is_empty() => return Ok(OwnSide::EmptyFile),
            Ok(_) => {}
        }
        let target = self.own().target;
        let mut connection = self.turn.connect(&target).await;
        // The Docker provider's clusters are on kind's network too. Any other needs no Docker.
        if matches!(connection, Err(ConnectError::Unreachable { .. }))
            && self.local.is_some()
            && join_network().await.unwrap_or(false)
        {
            connection = self.turn.connect(&target).await;
        }
        let client = match connection {
            Ok(client) => client,
            Err(error) => return Ok(OwnSide::Silent(error)),
        };
        let presence = ClusterPresence::read(&client, &self.stages.cluster).await;
        Ok(presence.map_or_else(|error| OwnSide::Silent(error.into()), OwnSide::Answers))
    }

    /// A local one that does not exist knows nothing.
    pub async fn look_at_bootstrap(&mut self) -> Result<ClusterPresence> {
        let turn = self.turn;
        if self.local.is_some() && turn.step.local.is_none() {
            event::note("there is no kubeconfig, so the bootstrap cluster is a local one");
        }
        let found = match self.local {
            Some(local) => local::find(turn, local).await?,
            None => Some(turn.script.locate(turn.step.target.clone())),
        };
        let Some(target) = found else {
            return Ok(ClusterPresence::default());
        };
        let client = turn
            .connect(&target)
            .await
            .context("the bootstrap cluster")?;
        let namespace = &client.context.namespace;
        ensure!(
            self.stages.names_namespace || *namespace == self.stages.cluster.namespace,
            Problem::new(format!(
                "the bootstrap cluster's kubeconfig has the namespace `{namespace}`, of which \
                 later actions would not know"
            ))
            .hint("give the `selfManaged` cluster, or its step, a `namespace`")
        );
        let presence = ClusterPresence::read(&client, &self.stages.cluster).await;
        self.bootstrap = Some(StepTarget::at(target));
        presence.context("on the bootstrap cluster")
    }

    /// Makes a local one if need be. `first` is the step that it is for.
    pub async fn ensure_bootstrap(&mut self, first: &Step) -> Result<StepTarget> {
        let bootstrap = match (self.bootstrap.take(), self.local) {
            (Some(found), _) => found,
            (None, Some(local)) => local::create(self.turn, local, first).await?,
            // Only a preview goes on without an answer.
            (None, None) => StepTarget {
                target: self.turn.step.target.clone(),
                exists: false,
            },
        };
        Ok(self.bootstrap.insert(bootstrap).clone())
    }

    pub async fn move_in(&self, bootstrap: &StepTarget) -> Result<()> {
        let title = format!("move `{}` into itself", self.stages.cluster.name);
        let route = Route::between(bootstrap, &self.own());
        self.turn.stage(title, &self.stages.moving, &route).await
    }

    /// Ahead of a time when a local bootstrap cluster has no record of the cluster, which a run that has lost the
    /// kubeconfig would take for there being none.
    pub async fn note_departure(&self) -> Result<()> {
        match self.local {
            Some(local) if self.is_real() => local.departure(&self.stages.cluster).set().await,
            _ => Ok(()),
        }
    }

    /// Ahead of the end of all other signs that the cluster has been deleted.
    pub async fn note_deletion(&self) -> Result<()> {
        let Some(local) = self.local else {
            return Ok(());
        };
        let (cluster, kubeconfig) = (&self.stages.cluster, self.kubeconfig().unwrap_or_default());
        if !kubeconfig.is_empty() {
            local.note_deletion(cluster, &kubeconfig).await?;
        }
        local.departure(cluster).remove().await
    }

    /// Whether the file is that of a cluster which an uninstall has deleted.
    pub async fn has_stale_kubeconfig(&self) -> Result<bool> {
        let Some(local) = self.local else {
            return Ok(false);
        };
        let mark = local.deletion(&self.stages.cluster, &self.kubeconfig()?);
        mark.is_set().await
    }

    pub async fn remove_local(&self) -> Result<()> {
        match (self.local, &self.bootstrap) {
            (Some(local), Some(at)) => local::remove_if_empty(self.turn, local, at).await,
            _ => Ok(()),
        }
    }

    pub fn warn_of_approximation(&self, problem: Problem) {
        event::warn(problem.within("this plan is an approximation"));
    }
}
