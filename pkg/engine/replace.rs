//! `force`: deleting and recreating an object whose immutable fields change.

use serde_json::Value;

use super::attempt::Attempt;
use super::delete::holds_data;
use super::resolve::Item;
use super::{Action, Change, Engine, client_side, diff};
use crate::cluster::{ApiError, Cluster, Request};
use crate::manifest::{Fields, FieldsMut};

impl Engine<'_> {
    /// `refusal` is the server's answer to the update. It is given back, with the way out, unless replacing is safe.
    pub(super) async fn replace(
        &self,
        cluster: &Cluster,
        item: &Item,
        live: &Value,
        refusal: ApiError,
    ) -> Result<Change, ApiError> {
        let holds_others = holds_data(live);
        let protection = self.rules.protection(live).or(holds_others.then(|| "everything in it would go too".into()));
        if let Some(reason) = protection {
            return Err(ApiError::refusal(format!(
                "{refusal}\nhint: it is never replaced, since {reason}; give the new one another name"
            )));
        }
        if !self.options.force {
            let hint = "give it another name, or set `force: true` on an upgrade step to delete and recreate it";
            return Err(ApiError::refusal(format!("{refusal}\nhint: {hint}")));
        }
        // Validation and admission come before the name is found to be taken.
        let trial = client_side::creation(item, without_held(live, item.object.value.clone()))
            .strict(self.options.validate)
            .dry_run(true);
        match cluster.send(&trial).await {
            Err(error) if !error.is_already_exists() => {
                return Err(ApiError::refusal(format!(
                    "it was not replaced, since the replacement is refused too: {error}"
                )));
            }
            _ => {}
        }
        let deletion = Request::delete(item.handle.path(), Some(live.uid())).grace_period(self.options.grace_period);
        match cluster.send(&deletion.dry_run(self.options.dry_run)).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
        let after = if self.options.dry_run {
            self.foresee_creation(cluster, item).await.unwrap_or_else(|| self.estimate(item, None).object)
        } else {
            let gone = self.wait_gone(vec![(item.handle.clone(), live.uid().to_owned())]).await;
            gone.map_err(|error| ApiError::refusal(format!("{error:#}")))?;
            let lost =
                |error| ApiError::refusal(format!("it was deleted, but its replacement could not be created: {error}"));
            self.recreate(cluster, item).await.map_err(lost)?
        };
        Ok(Change { diff: diff::describe(live, &after), ..Change::new(Action::Replace, after) })
    }

    /// What the server would make of the replacement. Its name is still taken, so it is tried under another.
    async fn foresee_creation(&self, cluster: &Cluster, item: &Item) -> Option<Value> {
        let (name, mut stand_in) = (item.object.name(), item.clone());
        stand_in.handle.id.name = format!("trial-{:016x}", fastrand::u64(..));
        stand_in.object.value.set_metadata("name", stand_in.handle.id.name.as_str());
        let Ok(Attempt::Written(created)) = self.attempt(cluster, &stand_in, None).await else { return None };
        serde_json::from_str(&created.to_string().replace(&stand_in.handle.id.name, name)).ok()
    }

    async fn recreate(&self, cluster: &Cluster, item: &Item) -> Result<Value, ApiError> {
        let mut retries = cluster.retries();
        loop {
            let live = item.handle.read(cluster).await?;
            let created = match self.attempt(cluster, item, live.as_ref()).await {
                Ok(Attempt::Written(created)) => Ok(Some(created)),
                Ok(Attempt::Unchanged) => Ok(live),
                Ok(Attempt::NeedsKubectl) => {
                    self.kubectl_apply(cluster, &[(item, None)]).await.map(|mut created| created.pop())
                }
                Err(error) => Err(error),
            };
            match created {
                Err(error) if error.is_transient() || error.is_already_exists() => retries.after(error).await?,
                result => return result.map(Option::unwrap_or_default),
            }
        }
    }
}

/// `object` without the ports and addresses that the old Service still holds. The server allocates before it
/// validates, so a trial with them would prove nothing.
fn without_held(live: &Value, mut object: Value) -> Value {
    if !live.is("", "Service") {
        return object;
    }
    let ports = live.items("/spec/ports").iter().map(|port| &port["nodePort"]);
    let held: Vec<&Value> = ports
        .chain([&live["spec"]["healthCheckNodePort"], &live["spec"]["clusterIP"]])
        .filter(|held| **held != "None")
        .collect();
    let spec = object.map_at(&["spec"]);
    spec.retain(|key, value| {
        !(["clusterIP", "healthCheckNodePort"].contains(&key.as_str()) && held.contains(&&*value))
    });
    spec.retain(|key, value| key != "clusterIPs" || !held.contains(&&value[0]));
    for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
        port.map_at(&[]).retain(|key, value| key != "nodePort" || !held.contains(&&*value));
    }
    object
}
