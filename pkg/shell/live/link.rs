//! The way to the management cluster, which is taken up again after it was lost.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::cache::ListCache;
use crate::capi::local::{LocalCluster, LocalNode, NodeState};
use crate::client::{Context, has_no_kubeconfig};
use crate::error::Problem;
use crate::event::{self, Event, Reporter};
use crate::kubectl::{Kubectl, Target};
use crate::session::Session;
use crate::settings::Timeout;
use crate::ui::WarningsOnly;

/// How long a read is retried while someone waits at a prompt.
const PATIENCE: Timeout = Timeout::seconds(5);
const INIT_HINT: &str =
    "`init --providers=NAME` makes a management cluster, with `--local` in Docker";

pub struct ManagementLink {
    pub session: Session,
    /// The terminal's, also while the work in hand shows only warnings.
    reporter: Arc<dyn Reporter>,
    target: RefCell<Target>,
    cache: RefCell<Option<Rc<ListCache>>>,
    /// Held while connecting, so that readers who come together share one attempt.
    connecting: tokio::sync::Mutex<()>,
    was_lost: Cell<bool>,
}

impl ManagementLink {
    pub fn new(session: Session, target: Target, reporter: Arc<dyn Reporter>) -> Self {
        Self {
            session,
            reporter,
            target: RefCell::new(target),
            cache: RefCell::default(),
            connecting: Default::default(),
            was_lost: Cell::new(false),
        }
    }

    pub fn target(&self) -> Target {
        self.target.borrow().clone()
    }

    /// Absent until a cluster has been named.
    pub fn context_name(&self) -> Option<String> {
        self.target().context
    }

    /// Turns to the kind cluster that `init --local` makes, if that runs.
    pub async fn go_local(&self) -> Result<()> {
        let local = LocalCluster::of(None, LocalNode::default());
        if local.state().await? == NodeState::Running {
            self.target.replace(local.target().await?);
        }
        Ok(())
    }

    /// Has everything read anew, since a watch may not have told of the latest write yet.
    pub fn refresh(&self) {
        self.cache.take();
    }

    pub async fn lists(&self) -> Result<Rc<ListCache>> {
        let _turn = self.connecting.lock().await;
        if self
            .cache
            .borrow_mut()
            .take_if(|cache| cache.is_lost())
            .is_some()
        {
            self.was_lost.set(true);
            event::warn("the connection to the cluster was lost");
        }
        if let Some(cache) = &*self.cache.borrow() {
            return Ok(cache.clone());
        }
        let cache = Rc::new(Box::pin(self.connect()).await?);
        if self.was_lost.take() {
            self.reporter.report(&Event::Note("connected again"));
        }
        self.cache.replace(Some(cache.clone()));
        Ok(cache)
    }

    async fn connect(&self) -> Result<ListCache> {
        // As `init` does. A machine with no Docker has no such cluster.
        if has_no_kubeconfig(&self.target()) {
            let _ = self.go_local().await;
        }
        if self.target().context.is_none() {
            let context = Context::read(&Kubectl::on_path()?, &self.target()).await;
            if !context.names_a_cluster() {
                bail!(Problem::new("no kubeconfig names a cluster").hint(INIT_HINT));
            }
            // `kubectl config use-context` in another terminal must not take the next `save` elsewhere.
            self.target.borrow_mut().context = Some(context.name).filter(|name| !name.is_empty());
        }
        match self.session.connect(&self.target(), PATIENCE).await {
            Ok(connection) => Ok(ListCache::new(
                connection,
                Arc::new(WarningsOnly(self.reporter.clone())),
            )),
            Err(error) => {
                let problem = Problem::new(format!("cannot reach the cluster: {}", error.reason()));
                if self.was_lost.get() {
                    bail!(problem.hint("the next command tries again"));
                }
                bail!(
                    problem
                        .hint("check `--kubeconfig` and `--context`")
                        .hint(INIT_HINT)
                )
            }
        }
    }
}
