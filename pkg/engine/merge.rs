//! Real merges, which are left to `kubectl apply`.

use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::Engine;
use super::resolve::Item;
use crate::cluster::{ApiError, Cluster, REPLY_DEADLINE, builtin};
use crate::kubectl::Version;
use crate::manifest::mask::Redactor;
use crate::manifest::{Fields, FieldsMut};
use crate::settings::Timeout;

/// Each takes some 70 MB, and applies its objects one by one.
pub const PROCESSES: usize = 4;
static RUNNING: Semaphore = Semaphore::const_new(PROCESSES);
const HAS_OPENAPI_PATCH_FLAG: Version = Version::new(1, 25, 0);

impl Engine<'_> {
    /// Gives the objects as they are afterwards, in order. A failure does not tell which object it was about.
    pub(super) async fn kubectl_apply(
        &self,
        cluster: &Cluster,
        items: &[(&Item, Option<&Value>)],
    ) -> Result<Vec<Value>, ApiError> {
        let _permit = RUNNING.acquire().await;
        let (client, server) = (cluster.kubectl_version, cluster.server_version);
        // kubectl's compiled types merge just as well, without parsing megabytes of OpenAPI, if they are not older.
        let knows_types =
            client >= HAS_OPENAPI_PATCH_FLAG && (client.major, client.minor) >= (server.major, server.minor);
        let flags = [
            (knows_types && items.iter().all(|(item, _)| is_compiled_in(item)), "--openapi-patch=false"),
            (!self.options.validate, "--validate=false"),
            (!self.options.overwrite, "--overwrite=false"),
            (self.options.dry_run, "--dry-run=server"),
        ];
        let mut arguments = vec!["apply", "--filename=-", "--output=json"];
        arguments.extend(flags.iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, flag)| *flag));
        let objects: Vec<&Value> = items.iter().map(|(item, _)| &item.object.value).collect();
        let input = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        let limit = Timeout::seconds(REPLY_DEADLINE.as_seconds() + items.len() as u64);
        let output = limit.start().within(cluster.kubectl.run(&cluster.target, &arguments, input.as_bytes())).await;
        let output =
            output.ok_or_else(|| ApiError::no_reply(format!("`kubectl apply` did not finish within {limit}")))?;
        let output = output.map_err(|error| ApiError::refusal(format!("{error:#}")))?;

        let redactor = Redactor::of(objects.iter().copied().chain(items.iter().filter_map(|(_, live)| *live)));
        let stderr = String::from_utf8_lossy(&output.stderr);
        for warning in stderr.lines().filter_map(|line| line.strip_prefix("Warning: ")) {
            cluster.warn_once(&redactor.redact(warning));
        }
        if !output.status.success() {
            let mut error = ApiError::from_kubectl(&stderr);
            error.message = if ["creating patch with", "conflicts with changes made", "precondition failed for"]
                .iter()
                .any(|words| stderr.contains(words))
            {
                // These print both objects whole.
                let cause = if self.options.overwrite { "" } else { ", and `overwrite` is false" };
                format!("kubectl cannot merge it with the live object{cause}")
            } else {
                redactor.redact(&error.message)
            };
            return Err(error);
        }
        let mut result: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let applied = match result.kind() {
            "List" => {
                result.remove_at(&["items"]).and_then(|items| serde_json::from_value(items).ok()).unwrap_or_default()
            }
            _ => vec![result],
        };
        if applied.len() != items.len()
            || applied.iter().zip(items).any(|(object, (item, _))| object.id() != item.handle.id)
        {
            return Err(ApiError::refusal("`kubectl apply` did not print what it applied"));
        }
        Ok(applied)
    }
}

fn is_compiled_in(item: &Item) -> bool {
    let group = item.object.group();
    builtin::is_group(group) && !["apiextensions.k8s.io", "apiregistration.k8s.io"].contains(&group)
}
