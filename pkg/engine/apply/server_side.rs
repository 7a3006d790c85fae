//! Server-side apply, and taking over from managers that wrote by plain updates.

use serde_json::{Value, json};

use crate::client::{ApiError, Client, ObjectRef, Write};
use crate::engine::interpreter::Interpreter;
use crate::engine::options::Options;
use crate::object::server_side::{configuration, is_settled, owns_the_same};
use crate::object::{Fields, FieldsMut, ManagedFields, alternatives, builtin, diff, handover};

/// Gives the object as written; `None` when it needed no write.
pub async fn apply(
    run: &impl Interpreter,
    handle: &ObjectRef,
    object: &Value,
    live: Option<&Value>,
    manager: &str,
    takes_over: &[&str],
) -> Result<Option<Value>, ApiError> {
    let desired = configuration(object, live, manager);
    let apply = ServerSideApply {
        handle,
        desired,
        manager,
        takes_over,
        options: run.options(),
    };
    let request = apply.request(&apply.desired, apply.options.overwrite);
    let Some(live) = live else {
        return run.send_once(&request).await.map(Some);
    };
    let abandoned = alternatives::abandoned(&apply.desired, live);
    let applied = match apply.handover(live, &abandoned) {
        Some(handover) => {
            let Some(writer) = run.writer() else {
                return apply
                    .preview_handover(run.client(), live, &abandoned)
                    .await
                    .map(Some);
            };
            writer.write_once(&handover).await?;
            writer.write_once(&request).await?
        }
        None if is_settled(&apply.desired, live, manager, handle.resource.has_status) => {
            return Ok(None);
        }
        None if changes_a_label(&apply.desired, live) => run.send_once(&request).await?,
        // Only the server knows its defaults, its spelling, and what admission makes of the object.
        None if ManagedFields::of(live).applied_by(manager).is_some() => {
            let tried = run.client().dry_run_once(&request).await?;
            if diff::is_same(live, &tried) && owns_the_same(live, &tried, manager) {
                return Ok(None);
            }
            run.send_tried(&request, tried).await?
        }
        None => run.send_once(&request).await?,
    };
    // An object with no `managedFields` gets its earlier manager only through an apply.
    let Some((writer, handover)) = run.writer().zip(apply.handover(&applied, &[])) else {
        return Ok(Some(applied));
    };
    writer.write_once(&handover).await?;
    writer.write_once(&request).await.map(Some)
}

struct ServerSideApply<'a> {
    handle: &'a ObjectRef,
    desired: Value,
    manager: &'a str,
    takes_over: &'a [&'a str],
    options: Options,
}

impl ServerSideApply<'_> {
    fn request(&self, object: &Value, is_forced: bool) -> Write {
        let request = Write::apply(&self.handle.resource, object.clone(), self.manager);
        request.strict(self.options.validate).forced(is_forced)
    }

    fn handover(&self, live: &Value, abandoned: &[Vec<&str>]) -> Option<Write> {
        // Kubernetes' own kinds are invalid with such a block, whoever owns it.
        let is_forced = self.options.overwrite && builtin::is_group(live.group());
        let predecessors = handover::predecessors(live, self.manager, self.takes_over);
        let patch = handover::patch(live, self.manager, &predecessors, abandoned, is_forced)?;
        Some(Write::merge_patch(self.handle.path(), patch).manager(self.manager))
    }

    /// A dry run cannot hand fields over. So this applies the old choices, and then patches in what would follow.
    async fn preview_handover(
        &self,
        client: &Client,
        live: &Value,
        abandoned: &[Vec<&str>],
    ) -> Result<Value, ApiError> {
        let choices = || abandoned.iter().map(|block| &block[..block.len() - 1]);
        let mut possible = self.desired.clone();
        choices().for_each(|choice| copy_map(choice, live, &mut possible));
        let mut applied = client.dry_run_once(&self.request(&possible, true)).await?;
        handover::drop_string_data(&mut applied, live, self.manager);
        let predecessors = handover::predecessors(live, self.manager, self.takes_over);
        let mut after = handover::without_fields_of(&predecessors, applied, live);
        choices().for_each(|choice| copy_map(choice, &self.desired, &mut after));
        let patch = Write::json_patch(self.handle.path(), json!(json_patch::diff(live, &after)));
        client.dry_run_once(&patch.manager(self.manager)).await
    }
}

fn changes_a_label(desired: &Value, live: &Value) -> bool {
    let labels = desired["metadata"]["labels"].as_object();
    labels
        .into_iter()
        .flatten()
        .any(|(key, value)| live["metadata"]["labels"][key] != *value)
}

fn copy_map(path: &[&str], from: &Value, to: &mut Value) {
    let map = path.iter().fold(from, |value, key| &value[key]);
    *to.map_at(path) = map.as_object().cloned().unwrap_or_default();
}
