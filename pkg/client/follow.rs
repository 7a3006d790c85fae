//! Following a whole collection: one list, then its changes.

use futures::StreamExt;
use kube::api::{WatchEvent, WatchParams};
use serde_json::Value;

use super::connection::Client;
use super::error::ApiError;
use super::pages::{ListQuery, unless_empty};
use super::resource::ApiResource;
use super::retrying::Tries;
use super::watch::{LONGEST_SILENCE, WATCH_SECONDS};
use crate::object::Fields;
use crate::settings::Timeout;

/// A watch that ends sooner than this was cut, and opening it again at once would spin.
const SHORTEST_WATCH: Timeout = Timeout::seconds(1);

/// An empty namespace or selector is all.
#[derive(Clone)]
pub struct FollowedCollection {
    pub resource: ApiResource,
    pub namespace: String,
    pub selector: String,
}

impl Client {
    /// Gives the version from which to follow. Nothing is retried.
    pub async fn list_to_follow(
        &self,
        collection: &FollowedCollection,
        each: impl FnMut(Value),
    ) -> Result<String, ApiError> {
        let query = ListQuery {
            labels: &collection.selector,
            tries: Tries::Once,
            shows_warnings: false,
            ..ListQuery::all(&collection.resource, &collection.namespace)
        };
        let (objects, version) = self.list_pages(&query, Vec::push).await?;
        objects.into_iter().for_each(each);
        Ok(version.unwrap_or_default())
    }

    /// Gives `each` every object that changes after `version`, and whether it still exists. Returns only when changes
    /// may be missed from here on.
    pub async fn follow(
        &self,
        collection: &FollowedCollection,
        mut version: String,
        mut each: impl FnMut(Value, bool),
    ) -> ApiError {
        let params = WatchParams {
            label_selector: unless_empty(&collection.selector),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        let (resource, namespace) = (&collection.resource, &collection.namespace);
        loop {
            let earliest_end = SHORTEST_WATCH.start();
            let mut events = match self
                .open_watch(resource, namespace, &params, &version)
                .await
            {
                Ok(events) => events,
                Err(error) => return error,
            };
            loop {
                let (object, exists) = match LONGEST_SILENCE.start().within(events.next()).await {
                    Some(Some(Ok(WatchEvent::Added(it) | WatchEvent::Modified(it)))) => (it, true),
                    Some(Some(Ok(WatchEvent::Deleted(it)))) => (it, false),
                    Some(Some(Ok(WatchEvent::Bookmark(mark)))) => {
                        version = mark.metadata.resource_version;
                        continue;
                    }
                    Some(Some(Ok(WatchEvent::Error(status)))) => {
                        return ApiError::new(status.code, &status.reason, &status.message);
                    }
                    Some(None) if earliest_end.has_passed() => break,
                    _ => return ApiError::dropped(),
                };
                version = object.resource_version().to_owned();
                each(object, exists);
            }
        }
    }
}
