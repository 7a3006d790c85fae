//! One step from start to end: connect and load, plan, interpret, wait, and collect outputs.

use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::files::StepFiles;
use super::report::Outcome;
use super::route::{Route, StepTarget};
use super::run::{Purpose, ScriptRun, StepRun};
use super::status_report::StepStatus;
use super::{json_path, outputs, status, topology, wait_for, workload};
use crate::capi::ClusterApiRules;
use crate::client::{ConnectError, Context, Warming, Writer};
use crate::engine::{self, ClusterView, Journal, Mode, Operation};
use crate::error::Problem;
use crate::event::{self, Event, Recorder, StepPlan};
use crate::kubectl::{Kubectl, Target};
use crate::object::status::ObjectStatus;
use crate::porter::Step;
use crate::source::{self, MoveTargetView, StepContext, Work};

/// What became of the attempt to reach a step's cluster.
enum Reach {
    Connected(Arc<Writer>),
    /// A preview or a rendering goes on without it.
    Offline,
    Skipped,
}

/// `index` is the step's position. `recorder` gets the step's events, and `script.stages` its outcome. `files` are the
/// step's, if they have been read.
pub async fn run_and_keep(
    script: &ScriptRun<'_>,
    index: usize,
    step: &Step,
    recorder: &Recorder,
    route: &Route,
    files: Option<StepFiles>,
) -> Result<()> {
    // Ahead of the outcomes of its clusters' manifests.
    let position = script.stages.borrow().len();
    let outcome = Box::pin(run(script, index, step, recorder, route, files)).await?;
    script.stages.borrow_mut().insert(position, outcome);
    Ok(())
}

async fn run(
    script: &ScriptRun<'_>,
    index: usize,
    step: &Step,
    recorder: &Recorder,
    route: &Route,
    files: Option<StepFiles>,
) -> Result<Outcome> {
    let is_idle = matches!(step.work, Work::Nothing) && step.local.is_none();
    if is_idle && step.outputs.is_empty() && step.waits.is_empty() {
        event::warn("this step names no objects, outputs or waits, so it does nothing");
        return Ok(Outcome::default());
    }
    let mode = script.mode_of(step);
    if step.is_status() && mode == Mode::Preview {
        event::note("a dry run passes over `status`, since nothing has been applied");
    }
    let reading = async {
        match files {
            Some(files) => Ok(files),
            None => StepFiles::read(script, step).await,
        }
    };
    let (reach, files, ()) = futures::try_join!(
        // A fault in the manifests is told first.
        async { Ok(reach(script, step, &route.own).await) },
        reading,
        json_path::check_syntax(step, mode),
    )?;
    match carry_out(script, index, step, recorder, route, reach, files).await {
        // What is missing may be what this step needs, such as its cluster.
        Err(error) if script.statuses.borrow().all().any(ObjectStatus::is_wanting) => {
            event::warn(Problem::of(&error).within("this step cannot be checked"));
            outputs::write_empty(script, step)?;
            Ok(Outcome::default())
        }
        outcome => outcome,
    }
}

async fn carry_out(
    script: &ScriptRun<'_>,
    index: usize,
    step: &Step,
    recorder: &Recorder,
    route: &Route,
    reach: Result<Reach>,
    files: StepFiles,
) -> Result<Outcome> {
    let StepFiles {
        origins,
        transforms,
        loaded,
        mut of_clusters,
    } = files;
    let (mode, target) = (script.mode_of(step), &route.own.target);
    let writer = match reach? {
        Reach::Connected(writer) => Some(writer),
        Reach::Offline => None,
        Reach::Skipped => {
            outputs::write_empty(script, step)?;
            return Ok(Outcome {
                is_approximate: true,
                ..Outcome::default()
            });
        }
    };
    let cluster = writer
        .as_ref()
        .map_or_else(|| target.key(), |writer| writer.key());
    let default_namespace = default_namespace(mode, writer.as_deref(), target).await;
    let planned = script.state.planned(&cluster, mode);
    let journal = match mode {
        Mode::Execute => Journal::announcing(matches!(step.work, Work::Deploy(_))),
        _ => Journal::default(),
    };
    let view = ClusterView {
        mode,
        client: writer.as_ref().map(|writer| &***writer),
        default_namespace: default_namespace.as_deref(),
        rules: &ClusterApiRules,
        ready_when: &step.ready_when,
        planned: &planned,
        journal: &journal,
    };
    let mut context = StepContext {
        view,
        action: &script.script.action,
        installation: &script.installation,
        namespace: step.namespace.as_deref(),
        options: step.options,
        origins: &origins,
        transforms: &transforms,
        named_providers: &script.script.named_providers,
        move_target: None,
    };
    let namespace = context.namespace_or_default();
    let mut peer = None;
    if let Some(writer) = &writer {
        event::note(format_args!(
            "Target: {}, namespace `{namespace}`",
            writer.context.describe()
        ));
        peer = reach_move_target(script, step, route).await?;
    }
    let peer_planned = peer
        .as_ref()
        .map(|peer| script.state.planned(&peer.key(), mode));
    if let Some((client, planned)) = peer.as_deref().zip(peer_planned.as_deref()) {
        context.move_target = Some(MoveTargetView { client, planned });
    }

    let plan = source::plan(context, &step.work, loaded).await?;
    if matches!(step.work, Work::Deploy(_) | Work::Status(_)) {
        transforms.conclude()?;
    }
    if let Some(set) = &plan.set_id
        && mode != Mode::Inspect
    {
        let fields = script.script.fields(index, &script.outputs.borrow());
        script
            .state
            .claim_set(&format!("{cluster} {set} {}", step.is_dry_run), &fields)?;
    }
    let run = StepRun {
        script,
        step,
        view,
        namespace,
        objects: &plan.objects,
        recorder,
    };
    let mut rendered = Vec::new();
    match (mode, &writer) {
        (Mode::Execute, Some(writer)) => {
            engine::execute(plan.operations, view, writer, peer.as_deref()).await?;
            script.state.forget_planned(&cluster, &journal.changes());
            if step.has_objects() {
                event::emit(&Event::Applied(&journal.changes()));
            }
            // A cluster is not ready without its network plugin.
            set_up_clusters(&run, index, route, &mut of_clusters).await?;
            wait_for::wait(&run, writer, plan.manifests).await?;
        }
        (Mode::Inspect, _) => {
            let objects = Box::pin(status::inspect(&run, plan.operations)).await?;
            if script.purpose == Purpose::Status {
                script.statuses.borrow_mut().add(StepStatus {
                    description: step.description.clone(),
                    objects,
                    cluster,
                    applied: plan
                        .objects
                        .iter()
                        .map(|object| object.id.clone())
                        .collect(),
                });
            }
        }
        (Mode::Render, _) => rendered = engine::render(&plan.operations, view),
        _ => {
            preview(&run, plan.operations).await?;
            wait_for::preview(&run);
            script.state.save_planned(&cluster);
            if let Some(peer) = &peer {
                script.state.save_planned(&peer.key());
            }
        }
    }
    if mode != Mode::Execute {
        set_up_clusters(&run, index, route, &mut of_clusters).await?;
    }
    outputs::collect(&run).await?;
    let (is_approximate, kept) = (run.is_approximate(), journal.kept());
    Ok(Outcome {
        is_approximate,
        kept,
        changes: journal.take_changes(),
        rendered,
    })
}

/// The `manifests` of each of the step's clusters are a step of their own, on that cluster.
async fn set_up_clusters(
    run: &StepRun<'_>,
    index: usize,
    route: &Route,
    files: &mut [Option<StepFiles>],
) -> Result<()> {
    let mode = run.view.mode;
    for (setup, files) in run.step.setups.iter().zip(files) {
        let cluster = if setup.is_management_cluster {
            route.own.clone()
        } else {
            workload::reach(run, setup).await?
        };
        // The status of a cluster that is not up says so itself.
        if let Some(step) = &setup.manifests
            && (cluster.exists || mode != Mode::Inspect)
        {
            let title = format!("the `manifests` of cluster `{}`", setup.name);
            if mode != Mode::Render {
                event::note(format_args!("stage: {title}"));
            }
            let route = Route::to(&cluster);
            let applying =
                run_and_keep(run.script, index, step, run.recorder, &route, files.take());
            applying.await.context(title)?;
        }
    }
    Ok(())
}

async fn reach(script: &ScriptRun<'_>, step: &Step, own: &StepTarget) -> Result<Reach> {
    let (mode, target) = (script.mode_of(step), &own.target);
    if mode == Mode::Render || !own.exists {
        return Ok(Reach::Offline);
    }
    let warming = match step.work {
        Work::Remove(_) => Warming::AllKinds,
        _ => Warming::CommonKinds,
    };
    let connecting = script
        .connections
        .get_warm(target, step.options.timeout, warming);
    match connecting.await {
        Err(
            error @ ConnectError::Unreachable {
                may_be_gone: true, ..
            },
        ) if step.skips_unreachable && mode != Mode::Inspect => {
            let reason = error.reason();
            event::warn(format_args!(
                "skipping this step, as `ifUnreachable` allows; nothing was deleted: {reason}"
            ));
            Ok(Reach::Skipped)
        }
        Err(error @ ConnectError::Unreachable { .. }) if mode == Mode::Preview => {
            let reason = error.reason();
            event::warn(format_args!(
                "no cluster was reached, so this plan is an approximation: {reason}"
            ));
            Ok(Reach::Offline)
        }
        connection => Ok(Reach::Connected(connection?)),
    }
}

async fn reach_move_target(
    script: &ScriptRun<'_>,
    step: &Step,
    route: &Route,
) -> Result<Option<Arc<Writer>>> {
    let Some(StepTarget {
        target,
        exists: true,
    }) = &route.move_to
    else {
        return Ok(None);
    };
    match script.connections.get(target, step.options.timeout).await {
        Err(error @ ConnectError::Unreachable { .. }) if script.mode_of(step) == Mode::Preview => {
            let reason = error.reason();
            event::warn(format_args!(
                "the target was not reached, so this plan is an approximation: {reason}"
            ));
            Ok(None)
        }
        connection => {
            let target = connection.context("`move.to`")?;
            event::note(format_args!("Moving to: {}", target.context.describe()));
            Ok(Some(target))
        }
    }
}

async fn default_namespace(mode: Mode, writer: Option<&Writer>, target: &Target) -> Option<String> {
    match (writer, Kubectl::on_path()) {
        _ if mode == Mode::Render => None,
        (Some(writer), _) => Some(writer.context.namespace.clone()),
        (None, Ok(kubectl)) => Some(Context::read(&kubectl, target).await.namespace),
        (None, Err(_)) => Some(Context::default().namespace),
    }
}

/// Reports as much of the plan as there is, also when it fails.
async fn preview(run: &StepRun<'_>, operations: Vec<Operation<'_>>) -> Result<()> {
    let previewing = async {
        engine::preview(operations, run.view).await?;
        topology::preview(run).await
    };
    let lead = previewing.await;
    if run.step.has_objects() {
        event::emit(&Event::Planned(&StepPlan {
            lead: lead.as_deref().unwrap_or_default(),
            changes: &run.view.journal.changes(),
            is_whole: lead.is_ok(),
            is_approximate: run.is_approximate(),
        }));
    }
    lead.map(drop)
}
