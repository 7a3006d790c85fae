//! One step from start to end. Everything is read and checked before the first write.

use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use super::clusters::{self, Clusters};
use super::manifests::Manifests;
use super::providers::{Origins, Providers};
use super::report::{self, Tense};
use super::{
    Format, Mode, Run, Session, json_path, load, outputs, pivot, placeholders, topology, wait_for,
};
use crate::capi::ClusterApiRules;
use crate::client::{self, Client, ConnectError, Context};
use crate::engine::{Change, Engine, Journal, Kept, Planned};
use crate::event;
use crate::kubectl::{Kubectl, Target};
use crate::porter::{IfUnreachable, Step};
use crate::secrets;
use crate::ui;

#[derive(Default)]
pub struct Outcome {
    pub changes: Vec<Change>,
    pub kept: Vec<Kept>,
    /// No cluster could be asked.
    pub is_approximate: bool,
    /// What `render` prints.
    pub rendered: Vec<Value>,
}

/// `fields` is the step as written.
pub async fn run(session: &Session<'_>, step: &Step, fields: &Value) -> Result<Outcome> {
    if !step.has_objects() && step.outputs.is_empty() && step.wait_targets().is_empty() {
        return Ok(Outcome::default());
    }
    let action = &session.script.action;
    let is_dry_run = session.mode != Mode::Act || step.dry_run.unwrap_or(action.is_dry_run());
    let target = session.locate(step.target());
    let origins = Origins::open(step).await?;
    let connecting = async {
        anyhow::Ok(match session.mode {
            Mode::Render => None,
            _ => Some(client::connect(session.config(), &target, step.timeout).await),
        })
    };
    let checking = async {
        if session.mode == Mode::Render {
            Ok(())
        } else {
            json_path::check_syntax(step).await
        }
    };
    let (connection, objects, ()) =
        futures::try_join!(connecting, load::load(step, action, &origins), checking)?;
    let cluster = match connection.transpose() {
        Err(
            error @ ConnectError::Unreachable {
                may_be_gone: true, ..
            },
        ) if step.if_unreachable == Some(IfUnreachable::Skip) => {
            event::warn(format_args!(
                "skipping this step, as `ifUnreachable` allows; nothing was deleted: {}",
                error.reason()
            ));
            outputs::write_empty(session, step)?;
            return Ok(Outcome {
                is_approximate: true,
                ..Outcome::default()
            });
        }
        Err(error @ ConnectError::Unreachable { .. }) if is_dry_run => {
            event::warn(format_args!(
                "no cluster was reached, so this plan is an approximation: {}",
                error.reason()
            ));
            None
        }
        connection => connection?,
    };

    let default_namespace = default_namespace(session, cluster.as_deref(), &target).await;
    let cluster_key = cluster.as_deref().map_or_else(|| target.key(), Client::key);
    let planned = if is_dry_run {
        session.state.planned(&cluster_key)
    } else {
        Rc::new(Planned::default())
    };
    let journal = Journal::new(match (is_dry_run, action.is_uninstall() || step.pivots()) {
        (true, _) => |_| {},
        (false, true) => |change| report::print_done(change, "deleted"),
        (false, false) => |change| report::print_done(change, "pruned"),
    });
    let engine = Engine {
        client: cluster.as_deref(),
        default_namespace: default_namespace.as_deref(),
        options: step.engine_options(is_dry_run),
        rules: &ClusterApiRules,
        planned: &planned,
        journal: &journal,
    };
    let run = Run {
        session,
        step,
        engine,
    };
    if let Some(cluster) = &cluster {
        event::note(format_args!(
            "Target: {}, namespace `{}`",
            cluster.context.describe(),
            run.namespace()
        ));
    }

    let providers = Providers::prepare(&run, &origins).await?;
    let mut manifests = Manifests::prepare(&run, objects).await?;
    let clusters = Clusters::prepare(&run, &origins, &providers).await?;
    placeholders::check_spelling(&run, &origins, fields).await?;
    if let Some(set) = manifests.set_id() {
        let is_rehearsal = step.dry_run.unwrap_or(action.is_dry_run());
        session
            .state
            .claim_set(&format!("{cluster_key} {set} {is_rehearsal}"), fields)?;
    }
    let handles = [manifests.handles(), providers.handles(), clusters.handles()].concat();
    clusters::check_manifests(&run, &manifests.handles()).await?;
    if action.is_uninstall() {
        providers.check_removal(&run, &handles).await?;
    }
    let mut rendered = Vec::new();
    if session.mode == Mode::Render {
        let mut parts = [
            providers.objects()?,
            manifests.objects(&run)?,
            clusters.objects()?,
        ];
        if action.is_uninstall() {
            parts.reverse();
        }
        rendered = parts.concat();
        rendered
            .iter()
            .for_each(|object| journal.record(Change::between(None, object.clone()).unverified()));
    } else {
        let work = async {
            if step.pivots() {
                pivot::execute(&run, cluster.as_ref().filter(|_| !is_dry_run)).await
            } else if action.is_uninstall() {
                clusters.execute(&run).await?;
                manifests.execute(&run).await?;
                providers.execute(&run).await
            } else {
                providers.execute(&run).await?;
                manifests.execute(&run).await?;
                clusters.execute(&run).await
            }
        };
        let result = work.await;
        if is_dry_run {
            show_plan(&run, result).await?;
            session.state.save_planned(&cluster_key);
        } else {
            result?;
            if step.has_objects() {
                ui::data(format!(
                    "{}\n",
                    report::summary(&journal.changes(), Tense::Past)
                ))?;
            }
            wait_for::wait(&run, &manifests, &clusters, &handles).await?;
        }
    }
    outputs::collect(&run, &handles).await?;
    Ok(Outcome {
        is_approximate: run.is_approximate(),
        kept: journal.kept(),
        changes: journal.into_changes(),
        rendered,
    })
}

async fn default_namespace(
    session: &Session<'_>,
    cluster: Option<&Client>,
    target: &Target,
) -> Option<String> {
    match (cluster, Kubectl::on_path()) {
        _ if session.mode == Mode::Render => None,
        (Some(cluster), _) => Some(cluster.context.namespace.clone()),
        (None, Ok(kubectl)) => Some(Context::read(&kubectl, target).await.namespace),
        (None, Err(_)) => Some(Context::default().namespace),
    }
}

/// Shows as much of the plan as there is, also when `planning` failed.
async fn show_plan(run: &Run<'_>, planning: Result<()>) -> Result<()> {
    let derived = match planning {
        // A move changes where objects are, not what they say.
        Ok(()) if run.step.pivots() => Ok(Vec::new()),
        Ok(()) => topology::plan(run).await,
        Err(error) => Err(error),
    };
    let lead: String = derived
        .iter()
        .flatten()
        .map(|line| format!("{line}\n"))
        .collect();
    if run.session.mode == Mode::Plan(Format::Json) {
        lead.lines().for_each(event::note);
    } else if run.step.has_objects() {
        let changes = run.engine.journal.changes();
        let summary = if derived.is_ok() {
            format!(
                "Plan: {}\n",
                report::plan_summary(&changes, run.is_approximate())
            )
        } else {
            String::new()
        };
        ui::data(secrets::mask(&lead) + &report::plan_lines(&changes) + &summary)?;
    }
    derived.map(drop)
}
