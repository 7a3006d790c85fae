//! Real merges, whose patches come from `kubectl apply`.

use futures::future::join_all;
use serde_json::Value;

use super::Engine;
use super::attempt::Attempt;
use super::resolve::Item;
use crate::client::{ApiError, Client, MergeInput, MergeOptions, Request};
use crate::object::last_applied;
use crate::object::three_way;

impl Engine<'_> {
    /// Gives the objects as they are afterwards, in order.
    pub(super) async fn kubectl_apply(
        &self,
        client: &Client,
        items: &[(&Item, Option<&Value>)],
    ) -> Vec<Result<Value, ApiError>> {
        let inputs: Vec<MergeInput> = items
            .iter()
            .map(|(item, live)| MergeInput {
                resource: &item.handle.resource,
                desired: &item.object.value,
                live: *live,
            })
            .collect();
        let options = MergeOptions {
            validate: self.options.validate,
            overwrite: self.options.overwrite,
        };
        let writes = client.merge(&inputs, options).await;
        let sending = items
            .iter()
            .zip(writes)
            .map(async |((item, before), write)| {
                let write: Option<Request> = write?;
                let after = match write {
                    Some(write) => {
                        client
                            .send_once(&write.dry_run(self.options.dry_run))
                            .await?
                    }
                    None => before.cloned().unwrap_or_default(),
                };
                self.with_lost_items(client, item, *before, after).await
            });
        join_all(sending).await
    }

    /// Puts back the list items that a merge has lost. Those that admission takes out stay out.
    async fn with_lost_items(
        &self,
        client: &Client,
        item: &Item,
        before: Option<&Value>,
        after: Value,
    ) -> Result<Value, ApiError> {
        let live = if self.options.dry_run {
            before
        } else {
            Some(&after)
        };
        if three_way::lacks_items(&item.object, &after)
            && let Some((live, desired)) = live.zip(last_applied::annotated(&item.object))
        {
            let merged = three_way::merge(&desired, live, item.handle.resource.has_status, &[]);
            return Ok(
                match self
                    .write_merged(client, item, &desired, live, merged)
                    .await?
                {
                    Attempt::Written(repaired) => repaired,
                    _ => live.clone(),
                },
            );
        }
        Ok(after)
    }
}
