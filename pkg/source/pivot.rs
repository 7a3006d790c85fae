//! A step's `move`, `export` or `import`. Each gives no operation when a preview cannot tell what it would do.

use std::path::Path;

use anyhow::{Result, ensure};

use super::context::StepContext;
use crate::capi::pivot::{
    self, Export, ExportOperation, Import, ImportOperation, Move, MoveOperation, Scope,
};
use crate::capi::provider::inventory;
use crate::client::Client;
use crate::engine::{Mode, Operation, Planned};
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, ObjectId};
use crate::settings::Timeout;

const TIMEOUT: Timeout = Timeout::minutes(30);

pub fn plan_move<'a>(step: StepContext<'a>, settings: &'a Move) -> Option<Operation<'a>> {
    let Some(scope) = scope(step, settings.clusters.as_deref()) else {
        return unknown(step, "what would move is not known without the source");
    };
    Some(Operation::Move(Box::new(MoveOperation {
        scope,
        target: step
            .move_target
            .and_then(|target| if_it_can_be_asked(target.client, target.planned)),
        source_planned: step.view.planned,
        target_planned: step.move_target.map(|target| target.planned),
        journal: step.view.journal,
    })))
}

pub fn plan_export<'a>(step: StepContext<'a>, settings: &'a Export) -> Option<Operation<'a>> {
    let is_cluster_here =
        |id: &ObjectId| id.kind == "Cluster" && id.namespace == step.namespace_or_default();
    match scope(step, settings.clusters.as_deref()) {
        Some(scope) if !step.view.planned.any_created(is_cluster_here) => {
            let (path, journal) = (Path::new(&settings.path), step.view.journal);
            Some(Operation::Move(Box::new(ExportOperation {
                scope,
                path,
                journal,
            })))
        }
        _ => unknown(
            step,
            "what would be exported is not known until the clusters exist",
        ),
    }
}

pub fn plan_import<'a>(step: StepContext<'a>, settings: &Import) -> Result<Option<Operation<'a>>> {
    let (view, path) = (step.view, &settings.path);
    if view.mode == Mode::Render || (view.mode == Mode::Preview && !Path::new(path).exists()) {
        return Ok(unknown(
            step,
            &format!("`{path}` does not exist yet, so what would be imported is not known"),
        ));
    }
    let objects = pivot::read_export(Path::new(path))?;
    if let Some(namespace) = step.namespace {
        ensure!(
            objects.iter().any(|object| object.namespace() == namespace),
            Problem::new(format!(
                "`{path}` holds nothing of namespace `{namespace}`, and an import keeps each \
                 object's own"
            ))
            .hint("remove the step's `namespace`")
        );
    }
    event::warn(
        "the management cluster that this export came from must no longer be active, or two will \
         manage the same machines",
    );
    let target = view
        .client
        .and_then(|client| if_it_can_be_asked(client, view.planned));
    Ok(Some(Operation::Move(Box::new(ImportOperation {
        objects,
        target,
        journal: view.journal,
    }))))
}

fn scope<'a>(step: StepContext<'a>, clusters: Option<&'a [String]>) -> Option<Scope<'a>> {
    Some(Scope {
        source: step.view.client?,
        namespace: step.namespace_or_default(),
        clusters,
        timeout: step.options.timeout.unwrap_or(TIMEOUT),
    })
}

/// `render` shows no move, so it has nothing to excuse.
fn unknown<'a>(step: StepContext<'_>, warning: &str) -> Option<Operation<'a>> {
    if step.view.mode != Mode::Render {
        event::warn(warning);
    }
    None
}

/// A target cannot be asked while earlier steps of a preview would change its providers or remove its classes.
fn if_it_can_be_asked<'a>(target: &'a Client, planned: &Planned) -> Option<&'a Client> {
    let is_record = |id: &ObjectId| id.group == inventory::resource().group();
    let what = if !planned.crds().is_empty() || planned.any_created(is_record) {
        "the target's providers are"
    } else if planned.any_deleted(|id| id.kind == "ClusterClass") {
        "the removal of the target's ClusterClasses is"
    } else {
        return Some(target);
    };
    event::warn(format_args!(
        "{what} only planned, so this plan is an approximation"
    ));
    None
}
