//! Real merges, which are left to `kubectl apply`.

use serde_json::Value;
use tokio::sync::Semaphore;

use super::Engine;
use super::attempt::Attempt;
use super::client_side::VALIDATING_SERVER;
use super::resolve::Item;
use crate::client::{ApiError, Client, REPLY_DEADLINE, Request};
use crate::kubectl::Version;
use crate::object::builtin;
use crate::object::last_applied;
use crate::object::mask::Redactor;
use crate::object::three_way;
use crate::object::{Fields, FieldsMut};
use crate::settings::Timeout;

/// Each takes some 70 MB, and applies its objects one by one.
pub const PROCESSES: usize = 4;
static RUNNING: Semaphore = Semaphore::const_new(PROCESSES);
const HAS_OPENAPI_PATCH_FLAG: Version = Version::new(1, 25, 0);

impl Engine<'_> {
    /// Gives the objects as they are afterwards, in order. A failure does not tell which object it was about.
    pub(super) async fn kubectl_apply(
        &self,
        client: &Client,
        items: &[(&Item, Option<&Value>)],
    ) -> Result<Vec<Value>, ApiError> {
        let merged = self.run_kubectl_apply(client, items).await?;
        let mut checked = Vec::new();
        for ((item, before), after) in items.iter().zip(merged) {
            checked.push(self.with_lost_items(client, item, *before, after).await?);
        }
        Ok(checked)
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

    async fn run_kubectl_apply(
        &self,
        client: &Client,
        items: &[(&Item, Option<&Value>)],
    ) -> Result<Vec<Value>, ApiError> {
        let _permit = RUNNING.acquire().await;
        let (kubectl, server) = (client.kubectl_version, client.server_version);
        // kubectl's compiled types merge just as well, without parsing megabytes of OpenAPI, if they are not older.
        let knows_types = kubectl >= HAS_OPENAPI_PATCH_FLAG
            && (kubectl.major, kubectl.minor) >= (server.major, server.minor);
        // An older kubectl validates by itself, and refuses some of what the server took at creation.
        let validates_apart =
            self.options.validate && kubectl < VALIDATING_SERVER && server >= VALIDATING_SERVER;
        if validates_apart {
            for (item, _) in items {
                refuse_unknown_fields(client, item).await?;
            }
        }
        let flags = [
            (
                knows_types && items.iter().all(|(item, _)| is_compiled_in(item)),
                "--openapi-patch=false",
            ),
            (
                !self.options.validate || validates_apart,
                "--validate=false",
            ),
            (!self.options.overwrite, "--overwrite=false"),
            (self.options.dry_run, "--dry-run=server"),
        ];
        let mut arguments = vec!["apply", "--filename=-", "--output=json"];
        arguments.extend(
            flags
                .iter()
                .filter(|(is_wanted, _)| *is_wanted)
                .map(|(_, flag)| *flag),
        );
        let objects: Vec<&Value> = items.iter().map(|(item, _)| &item.object.value).collect();
        // In a `List`, kubectl would validate them itself, and list CRDs to do so.
        let input: String = objects.iter().map(|object| format!("{object}\n")).collect();
        let limit = Timeout::seconds(REPLY_DEADLINE.as_seconds() + items.len() as u64);
        let output = limit
            .start()
            .within(
                client
                    .kubectl
                    .run(&client.target, &arguments, input.as_bytes()),
            )
            .await;
        let output = output.ok_or_else(|| {
            ApiError::no_reply(format!("`kubectl apply` did not finish within {limit}"))
        })?;
        let output = output.map_err(|error| ApiError::refusal(format!("{error:#}")))?;

        let redactor = Redactor::of(
            objects
                .iter()
                .copied()
                .chain(items.iter().filter_map(|(_, live)| *live)),
        );
        let stderr = String::from_utf8_lossy(&output.stderr);
        for warning in stderr
            .lines()
            .filter_map(|line| line.strip_prefix("Warning: "))
        {
            client.warn_once(&redactor.redact(warning));
        }
        if !output.status.success() {
            let mut error = ApiError::from_kubectl(&stderr);
            error.message = if [
                "creating patch with",
                "conflicts with changes made",
                "precondition failed for",
            ]
            .iter()
            .any(|words| stderr.contains(words))
            {
                // These print both objects whole.
                let cause = if self.options.overwrite {
                    ""
                } else {
                    ", and `overwrite` is false"
                };
                format!("kubectl cannot merge it with the live object{cause}")
            } else {
                redactor.redact(&error.message)
            };
            return Err(error);
        }
        let mut result: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let applied = match result.kind() {
            "List" => result
                .remove_at(&["items"])
                .and_then(|items| serde_json::from_value(items).ok())
                .unwrap_or_default(),
            _ => vec![result],
        };
        if applied.len() != items.len()
            || applied
                .iter()
                .zip(items)
                .any(|(object, (item, _))| object.id() != item.handle.id)
        {
            return Err(ApiError::refusal(
                "`kubectl apply` did not print what it applied",
            ));
        }
        Ok(applied)
    }
}

/// Any other objection may be to the plain patch that carries the question.
async fn refuse_unknown_fields(client: &Client, item: &Item) -> Result<(), ApiError> {
    let request = Request::merge_patch(item.handle.path(), item.object.value.clone())
        .strict(true)
        .dry_run(true);
    match client.send_once(&request).await {
        Err(error) if error.is_transient() || error.says("strict decoding error") => Err(error),
        _ => Ok(()),
    }
}

fn is_compiled_in(item: &Item) -> bool {
    let group = item.object.group();
    builtin::is_group(group) && !["apiextensions.k8s.io", "apiregistration.k8s.io"].contains(&group)
}
