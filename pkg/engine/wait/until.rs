//! Watching objects until a judge is content with each.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::explain::explain;
use super::pods::runs_pods;
use crate::client::{ApiResource, Client, ObjectRef, read_states};
use crate::engine::readiness::Readiness;
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::object::ObjectId;
use crate::object::secrets;
use crate::retry;
use crate::settings::Timeout;
use crate::words::counted;

const MOST_EXPLAINED: usize = 20;
/// How often pods are looked at, and what has changed is told. A shorter wait says nothing.
const ROUND: Duration = Duration::from_secs(2);
const MOST_TOLD_IN_A_ROUND: usize = 5;

/// Waits until `judge` has found each object ready once, and fails as soon as it finds one failed. `goal`
/// completes "waiting to be …".
pub async fn wait_until(
    client: &Client,
    handles: Vec<ObjectRef>,
    goal: &str,
    timeout: Timeout,
    judge: impl AsyncFn(&ObjectRef, Option<&Value>) -> Result<Readiness>,
) -> Result<()> {
    if handles.is_empty() {
        return Ok(());
    }
    let vigil = Vigil {
        client,
        handles: &handles,
        goal,
        judge,
        awaited: RefCell::new(
            handles
                .iter()
                .map(|handle| (&handle.id, Awaited::unread()))
                .collect(),
        ),
        activity: Activity::start(format_args!(
            "waiting for {} to be {goal}",
            counted(handles.len(), "object")
        ))
        .counting(handles.len()),
    };
    let work = async {
        tokio::select! {
            result = vigil.follow_all() => result,
            result = vigil.make_rounds() => result,
        }
    };
    match timeout.start().within(Box::pin(work)).await {
        Some(result) => result,
        None => bail!(Box::pin(vigil.timed_out(timeout)).await),
    }
}

struct Vigil<'a, Judge> {
    client: &'a Client,
    handles: &'a [ObjectRef],
    goal: &'a str,
    judge: Judge,
    awaited: RefCell<BTreeMap<&'a ObjectId, Awaited>>,
    activity: Activity,
}

struct Awaited {
    reason: String,
    /// The reasons that have been shown. A crashing pod goes round the same few.
    told: Vec<String>,
    /// Its latest state if it runs pods, which change while it does not.
    workload: Option<Value>,
}

impl Awaited {
    fn unread() -> Self {
        let reason = "it could not be read".to_owned();
        Self {
            told: vec![reason.clone()],
            reason,
            workload: None,
        }
    }
}

impl<Judge: AsyncFn(&ObjectRef, Option<&Value>) -> Result<Readiness>> Vigil<'_, Judge> {
    fn awaits(&self, id: &ObjectId) -> bool {
        self.awaited.borrow().contains_key(id)
    }

    async fn follow_all(&self) -> Result<()> {
        // Most objects need no watch, and a watch starts by listing their whole kind.
        let states = read_states(self.client, self.handles.iter()).await;
        let known = self
            .handles
            .iter()
            .filter_map(|handle| Some((handle, states.get(&handle.id)?.as_ref())));
        try_join_all(known.map(|(handle, live)| self.see(handle, live))).await?;
        drop(states);
        let mut groups: BTreeMap<(&ApiResource, &str, &str), BTreeMap<String, &ObjectRef>> =
            BTreeMap::new();
        for handle in self.handles.iter().filter(|handle| self.awaits(&handle.id)) {
            let is_crd = handle.id.kind == ApiResource::crds().kind;
            let alone = if is_crd { &handle.id.name } else { "" };
            let group = groups.entry((&handle.resource, &handle.id.namespace, alone));
            group.or_default().insert(handle.id.name.clone(), handle);
        }
        let watches = groups
            .iter()
            .map(|((resource, namespace, _), group)| self.follow(resource, namespace, group));
        try_join_all(watches).await.map(drop)
    }

    async fn follow(
        &self,
        resource: &ApiResource,
        namespace: &str,
        group: &BTreeMap<String, &ObjectRef>,
    ) -> Result<()> {
        let mut watch = self
            .client
            .watch(resource, namespace, group.keys().cloned().collect());
        while let Some((name, live)) = watch.next().await? {
            let Some(handle) = group.get(&name) else {
                continue;
            };
            self.see(handle, live.as_ref()).await?;
            if !self.awaits(&handle.id) {
                watch.forget(&name);
            }
        }
        Ok(())
    }

    async fn see(&self, handle: &ObjectRef, live: Option<&Value>) -> Result<()> {
        match self.awaited.borrow_mut().get_mut(&handle.id) {
            Some(awaited) => awaited.workload = live.filter(|live| runs_pods(live)).cloned(),
            None => return Ok(()),
        }
        let verdict = (self.judge)(handle, live).await?;
        self.record(handle, verdict).await
    }

    async fn record(&self, handle: &ObjectRef, verdict: Readiness) -> Result<()> {
        match verdict {
            Readiness::Failed(reason) => {
                let state = format!("will not be {}: {}", self.goal, one_line(&reason));
                bail!("{}", explain(self.client, handle, &state).await);
            }
            Readiness::Waiting(reason) => {
                if let Some(awaited) = self.awaited.borrow_mut().get_mut(&handle.id) {
                    awaited.reason = one_line(&reason);
                }
            }
            Readiness::Ready | Readiness::Unknown => {
                if self.awaited.borrow_mut().remove(&handle.id).is_some() {
                    self.activity.advance(1);
                }
            }
        }
        Ok(())
    }

    /// Ends once nothing is awaited.
    async fn make_rounds(&self) -> Result<()> {
        let mut is_first = true;
        let round = async || {
            if !std::mem::take(&mut is_first) {
                self.judge_workloads_again().await?;
                self.tell_news();
            }
            let is_over = self.awaited.borrow().is_empty();
            Ok(if is_over {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        };
        retry::poll_until(Timeout::NONE.start(), retry::every(ROUND), round)
            .await
            .map(drop)
    }

    /// One at a time, so that many workloads make longer rounds and no more load.
    async fn judge_workloads_again(&self) -> Result<()> {
        for handle in self.handles {
            let latest = || self.awaited.borrow().get(&handle.id)?.workload.clone();
            let Some(workload) = latest() else {
                continue;
            };
            let verdict = (self.judge)(handle, Some(&workload)).await?;
            if latest() == Some(workload) {
                self.record(handle, verdict).await?;
            }
        }
        Ok(())
    }

    fn tell_news(&self) {
        let (goal, mut awaited) = (self.goal, self.awaited.borrow_mut());
        let news = awaited
            .iter_mut()
            .filter(|(_, it)| !it.told.contains(&it.reason));
        for (id, it) in news.take(MOST_TOLD_IN_A_ROUND) {
            event::note(format_args!(
                "waiting for {} to be {goal} ({})",
                id.qualified(),
                it.reason
            ));
            it.told.push(it.reason.clone());
        }
        let Some(first) = awaited.keys().next() else {
            return;
        };
        let others = match awaited.len() - 1 {
            0 => String::new(),
            more => format!(", and for {more} more"),
        };
        self.activity.update(format_args!(
            "waiting for {} to be {goal}{others}",
            first.qualified()
        ));
    }

    async fn timed_out(&self, timeout: Timeout) -> Problem {
        let awaited = self.awaited.take();
        let late = self
            .handles
            .iter()
            .filter_map(|handle| Some((handle, &awaited.get(&handle.id)?.reason)));
        let explained = late.take(MOST_EXPLAINED).map(async |(handle, reason)| {
            explain(
                self.client,
                handle,
                &format!("is not {}: {reason}", self.goal),
            )
            .await
        });
        let mut lines = join_all(explained).await;
        if awaited.len() > MOST_EXPLAINED {
            lines.push(format!("and {} more", awaited.len() - MOST_EXPLAINED));
        }
        let message = format!("timed out after {timeout}:\n  {}", lines.join("\n  "));
        Problem::new(message).hint("`timeout` sets how long to wait")
    }
}

/// Masked first, since a secret is known by its exact spacing.
pub fn one_line(text: &str) -> String {
    secrets::mask(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}
