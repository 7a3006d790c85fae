//! `force`: deleting and recreating an object whose immutable fields change.

use serde_json::Value;

use super::attempt::Attempt;
use super::guard::{Decision, Fallout, Intent, Interests};
use super::membership::PART_OF;
use super::resolve::Item;
use super::{Action, Change, Engine, claim_templates, client_side};
use crate::client::{ApiError, Client, Request};
use crate::object::diff::Diff;
use crate::object::{Fields, FieldsMut};

impl Engine<'_> {
    /// `refusal` is the server's answer to the update. It is given back, with the way out, unless replacing is safe.
    pub(super) async fn replace(
        &self,
        client: &Client,
        item: &Item,
        live: &Value,
        refusal: ApiError,
    ) -> Result<Change, ApiError> {
        let fallout = match self.way_out(client, item, live).await? {
            Ok(fallout) => fallout,
            Err(hint) => {
                return Err(ApiError::refusal(format!(
                    "{refusal}{}\nhint: {hint}",
                    changed_fields(item, live)
                )));
            }
        };
        // Validation and admission come before the name is found to be taken.
        let trial = client_side::creation(item, without_held(live, item.object.value.clone()))
            .strict(self.options.validate)
            .dry_run(true);
        match client.send(&trial).await {
            Err(error) if !error.is_already_exists() => {
                return Err(ApiError::refusal(format!(
                    "it was not replaced, since the replacement is refused too: {error}"
                )));
            }
            _ => {}
        }
        let deletion = Request::delete(item.handle.path(), Some(live.uid()))
            .grace_period(self.options.grace_period);
        match client
            .send(
                &deletion
                    .orphaning(fallout.orphans)
                    .dry_run(self.options.dry_run),
            )
            .await
        {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
        let after = if self.options.dry_run {
            self.foresee_creation(client, item)
                .await
                .unwrap_or_else(|| self.estimate(item, None).object)
        } else {
            let gone = self
                .wait_gone(vec![(item.handle.clone(), live.uid().to_owned())])
                .await;
            gone.map_err(|error| ApiError::refusal(format!("{error:#}")))?;
            let lost = |error| {
                ApiError::refusal(format!(
                    "it was deleted, but its replacement could not be created: {error}"
                ))
            };
            self.recreate(client, item).await.map_err(lost)?
        };
        Ok(Change {
            diff: Diff::between(live, &after),
            along: fallout.along,
            ..Change::new(Action::Replace, after)
        })
    }

    /// What replacing the object takes along, or else a hint at what to do instead.
    async fn way_out(
        &self,
        client: &Client,
        item: &Item,
        live: &Value,
    ) -> Result<Result<Fallout, String>, ApiError> {
        let interests = Interests {
            set: item.object.label(PART_OF),
            wanted: &[],
        };
        let verdicts = self.judge(&[(live, Intent::Replace)], interests).await;
        let verdict = verdicts
            .map_err(|error| ApiError::refusal(format!("{error:#}")))?
            .remove(0);
        let templates = claim_templates::changed(live, &item.object);
        const GROW: &str = "a claim that exists never follows `volumeClaimTemplates`; change the claims themselves, and \
                            leave the template as it was";
        Ok(match verdict {
            Decision::Kept(reason) | Decision::Undecided(reason) if !templates.is_empty() => {
                Err(format!("it is never replaced, since {reason}; {GROW}"))
            }
            Decision::Kept(reason) => {
                Err(format!("it is never replaced, since {reason}; give the new one another name"))
            }
            Decision::Undecided(reason) => {
                Err(format!("it is not replaced, since {reason}; give the new one another name"))
            }
            _ if !self.options.force && !templates.is_empty() => Err(GROW.into()),
            _ if !self.options.force => {
                Err("give it another name, or set `force: true` on an upgrade step to delete and recreate it".into())
            }
            Decision::Goes(fallout) if templates.is_empty() => Ok(fallout),
            Decision::Goes(fallout) => match claim_templates::stale_claim(client, live, &templates).await? {
                Some(claim) => Err(format!(
                    "it is not replaced, since {} would stay as it is; change the claims themselves first",
                    claim.id()
                )),
                None => Ok(fallout),
            },
        })
    }

    /// What the server would make of the replacement. Its name is still taken, so it is tried under another.
    async fn foresee_creation(&self, client: &Client, item: &Item) -> Option<Value> {
        let (name, mut stand_in) = (item.object.name(), item.clone());
        stand_in.handle.id.name = format!("trial-{:016x}", fastrand::u64(..));
        stand_in
            .object
            .value
            .set_metadata("name", stand_in.handle.id.name.as_str());
        let Ok(Attempt::Written(created)) = self.attempt(client, &stand_in, None).await else {
            return None;
        };
        serde_json::from_str(&created.to_string().replace(&stand_in.handle.id.name, name)).ok()
    }

    async fn recreate(&self, client: &Client, item: &Item) -> Result<Value, ApiError> {
        let mut retries = client.retries();
        loop {
            let live = item.handle.read(client).await?;
            let created = match self.attempt(client, item, live.as_ref()).await {
                Ok(Attempt::Written(created)) => Ok(Some(created)),
                Ok(Attempt::Unchanged) => Ok(live),
                Ok(Attempt::NeedsKubectl) => self
                    .kubectl_apply(client, &[(item, None)])
                    .await
                    .pop()
                    .transpose(),
                Err(error) => Err(error),
            };
            match created {
                Err(error) if error.is_transient() || error.is_already_exists() => {
                    retries.after(error).await?
                }
                result => return result.map(Option::unwrap_or_default),
            }
        }
    }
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
