//! `force`: deleting and recreating an object whose immutable fields change.

use anyhow::Result;
use serde_json::Value;

use super::{attempt, claim_templates, client_side};
use crate::client::{ApiError, Write};
use crate::engine::delete::orphaning;
use crate::engine::guard::{self, Decision, Fallout, Intent, Interests};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::engine::membership::{self, PART_OF};
use crate::engine::options::Options;
use crate::engine::view::{ClusterView, Mode};
use crate::object::annotations::UpdatePolicy;
use crate::object::diff::Diff;
use crate::object::{Action, Change, Fields, FieldsMut, generated};

const GROW_CLAIMS: &str = "a claim that exists never follows `volumeClaimTemplates`; change the claims themselves, \
                           and leave the template as it was";

/// `refusal` is the server's answer to the update. It is given back, with the way out, unless replacing is safe.
pub async fn replace(
    run: &impl Interpreter,
    item: &Item,
    live: &Value,
    refusal: ApiError,
) -> Result<Change, ApiError> {
    let options = run.options();
    let judged = judge(run.view(), options, &item.object, live).await;
    let mut fallout = match judged.map_err(attempt::refusal)? {
        Ok(fallout) => fallout,
        Err(hint) => {
            let message = format!("{}{}", refusal.message, changed_fields(item, live));
            return Err(ApiError::refusal(message).with_hint(hint));
        }
    };
    // Validation and admission come before the name is found to be taken.
    let mut trial = without_held(live, item.object.value.clone());
    generated::foresee(&item.object, Some(live), &mut trial);
    let trial = client_side::creation(item, trial);
    if let Err(error) = run.client().dry_run(&trial.strict(options.validate)).await
        && !error.is_already_exists()
    {
        return Err(ApiError::refusal(format!(
            "it was not replaced, since the replacement is refused too: {error}"
        )));
    }
    orphaning::stop_pods(run, &item.handle, live, &fallout).await?;
    let deletion = Write::delete(item.handle.path(), Some(live.uid()));
    if let Err(error) = run
        .send(
            &deletion
                .grace_period(options.grace_period)
                .orphaning(fallout.orphans),
        )
        .await
        && !error.is_not_found()
        && !error.is_failed_precondition()
    {
        return Err(error);
    }
    orphaning::delete_dependents(run, &mut fallout).await;
    let mut after = run.recreate(item, live).await?;
    if run.writer().is_none() {
        generated::foresee(&item.object, Some(live), &mut after);
    }
    Ok(Change {
        diff: Diff::between(live, &after),
        along: fallout.along,
        ..Change::new(Action::Replace, after)
    })
}

/// What to do instead, unless `live` would be replaced by `desired`.
pub async fn replacement_obstacle(
    view: ClusterView<'_>,
    options: Options,
    desired: &Value,
    live: &Value,
) -> Result<Option<String>> {
    Ok(judge(view, options, desired, live).await?.err())
}

/// What replacing the object takes along, or else a hint at what to do instead.
async fn judge(
    view: ClusterView<'_>,
    options: Options,
    desired: &Value,
    live: &Value,
) -> Result<Result<Fallout, String>> {
    let interests = Interests {
        set: desired.label(PART_OF),
        wanted: &[],
    };
    let judged = membership::with_keep_of(desired, live.clone());
    let decision = guard::judge(view, &[(&judged, Intent::Replace)], interests)
        .await?
        .remove(0);
    let templates = claim_templates::changed(live, desired);
    let asks_for_it = matches!(
        UpdatePolicy::of(desired),
        Some(UpdatePolicy::Replace | UpdatePolicy::Rerun)
    );
    let is_forced = options.force || (asks_for_it && view.mode != Mode::Inspect);
    let hint = match decision {
        Decision::Kept(reason) | Decision::Undecided(reason) if !templates.is_empty() => {
            format!("it is never replaced, since {reason}; {GROW_CLAIMS}")
        }
        Decision::Kept(reason) => format!("it is never replaced, since {reason}; give the new one another name"),
        Decision::Undecided(reason) => format!("it is not replaced, since {reason}; give the new one another name"),
        _ if !is_forced && !templates.is_empty() => GROW_CLAIMS.into(),
        _ if !is_forced => {
            "give it another name, or set `force: true` on an upgrade step to delete and recreate it".into()
        }
        Decision::Goes(fallout) if templates.is_empty() => return Ok(Ok(fallout)),
        Decision::Goes(fallout) => {
            let Some(claim) = claim_templates::stale_claim(view.connected()?, live, &templates).await? else {
                return Ok(Ok(fallout));
            };
            let claim = claim.id();
            format!("it is not replaced, since {claim} would stay as it is; change the claims themselves first")
        }
    };
    Ok(Err(hint))
}

/// The server often names no more than `spec` or `spec.template`.
fn changed_fields(item: &Item, live: &Value) -> String {
    const MOST: usize = 5;
    let diff = Diff::between(live, &item.object);
    let paths: Vec<&str> = diff
        .written_paths()
        .filter(|path| path.starts_with("spec."))
        .collect();
    match paths.len() {
        0 => String::new(),
        1..=MOST => format!("\nthe manifest changes {}", paths.join(", ")),
        all => format!(
            "\nthe manifest changes {} and {} more",
            paths[..MOST].join(", "),
            all - MOST
        ),
    }
}

/// `object` without the ports and addresses that the old Service still holds. The server allocates before it
/// validates, so a trial with them would prove nothing.
fn without_held(live: &Value, mut object: Value) -> Value {
    if !live.is("", "Service") {
        return object;
    }
    let ports = live
        .items("/spec/ports")
        .iter()
        .map(|port| &port["nodePort"]);
    let held: Vec<&Value> = ports
        .chain([
            &live["spec"]["healthCheckNodePort"],
            &live["spec"]["clusterIP"],
        ])
        .filter(|held| **held != "None")
        .collect();
    let spec = object.map_at(&["spec"]);
    spec.retain(|key, value| {
        !(["clusterIP", "healthCheckNodePort"].contains(&key.as_str()) && held.contains(&&*value))
    });
    spec.retain(|key, value| key != "clusterIPs" || !held.contains(&&value[0]));
    for port in spec
        .get_mut("ports")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        port.map_at(&[])
            .retain(|key, value| key != "nodePort" || !held.contains(&&*value));
    }
    object
}
