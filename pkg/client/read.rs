//! Getting and listing objects.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{ApiError, ApiResource, CONCURRENCY, Client, Request};
use crate::object::{Fields, FieldsMut};

const PAGE: usize = 250;
/// From this many objects of one kind and namespace on, one list is cheaper than a request each.
const WORTH_LISTING: usize = 4;
/// How many strangers a list may bring along for each object that is wanted.
const STRANGERS_PER_WANTED: usize = 3;

impl Client {
    /// `None` when the object, or its kind, does not exist.
    pub async fn get(
        &self,
        resource: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, ApiError> {
        match self
            .send(&Request::get(resource.path(namespace, name)))
            .await
        {
            Err(error) if error.is_not_found() => Ok(None),
            result => result.map(Some),
        }
    }

    /// The objects in `namespace` (empty: all) that match a label selector (empty: all). A kind that is not
    /// served has none.
    pub async fn list(
        &self,
        resource: &ApiResource,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let request =
            Request::get(resource.collection_path(namespace)).param("labelSelector", selector);
        let mut objects = Vec::new();
        match self
            .list_pages(resource, &request, usize::MAX, |object| {
                objects.push(object)
            })
            .await
        {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(objects),
        }
    }

    /// Up to `limit` objects that match a field selector (empty: all). Asks once.
    pub async fn first_page(
        &self,
        resource: &ApiResource,
        namespace: &str,
        fields: &str,
        limit: usize,
    ) -> Result<Vec<Value>, ApiError> {
        let request =
            Request::get(resource.collection_path(namespace)).param("fieldSelector", fields);
        let mut page = self.send_once(&request.param("limit", limit)).await?;
        Ok(take_items(resource, &mut page).collect())
    }

    /// What is known of each of `names`: the object, or that it is absent. A name whose request fails is left out.
    /// Needs no `list` permission.
    pub async fn get_many(
        &self,
        resource: &ApiResource,
        namespace: &str,
        names: &[&str],
    ) -> HashMap<String, Option<Value>> {
        let mut found = HashMap::new();
        // One stranger among CRDs can weigh a megabyte.
        if names.len() >= WORTH_LISTING && resource.plural != ApiResource::crds().plural {
            let wanted: HashSet<&str> = names.iter().copied().collect();
            let keep = |object: Value| {
                if wanted.contains(object.name()) {
                    found.insert(object.name().to_owned(), Some(object));
                }
            };
            let request = Request::get(resource.collection_path(namespace));
            let listed = self
                .list_pages(
                    resource,
                    &request,
                    names.len() * (1 + STRANGERS_PER_WANTED),
                    keep,
                )
                .await;
            if listed.map_or_else(|error| error.is_not_found(), |version| version.is_some()) {
                names
                    .iter()
                    .for_each(|name| _ = found.entry((*name).to_owned()).or_insert(None));
            }
        }
        let rest: Vec<&str> = names
            .iter()
            .copied()
            .filter(|name| !found.contains_key(*name))
            .collect();
        let mut reads = stream::iter(rest)
            .map(|name| async move {
                (
                    name,
                    self.send_once(&Request::get(resource.path(namespace, name)))
                        .await,
                )
            })
            .buffer_unordered(CONCURRENCY);
        while let Some((name, result)) = reads.next().await {
            match result {
                Err(error) if !error.is_not_found() => {}
                result => _ = found.insert(name.to_owned(), result.ok()),
            }
        }
        found
    }

    /// Gives the list's resource version, or `None` when it stopped at `most` objects with more to come.
    pub(super) async fn list_pages(
        &self,
        resource: &ApiResource,
        request: &Request,
        most: usize,
        mut each: impl FnMut(Value),
    ) -> Result<Option<String>, ApiError> {
        let (mut token, mut seen) = (String::new(), 0);
        while seen < most {
            let limit = PAGE.min(most - seen);
            let mut page = self
                .send(
                    &request
                        .clone()
                        .param("limit", limit)
                        .param("continue", &token),
                )
                .await?;
            for item in take_items(resource, &mut page) {
                seen += 1;
                each(item);
            }
            token = page.text("/metadata/continue").to_owned();
            if token.is_empty() {
                return Ok(Some(page.resource_version().to_owned()));
            }
        }
        Ok(None)
    }
}

pub(super) fn take_items(resource: &ApiResource, page: &mut Value) -> impl Iterator<Item = Value> {
    let items = match page.remove_at(&["items"]) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    };
    // Items of built-in kinds come without these.
    items.into_iter().map(|mut item| {
        item.map_at(&[])
            .insert("apiVersion".into(), resource.api_version.as_str().into());
        item.map_at(&[])
            .insert("kind".into(), resource.kind.as_str().into());
        item
    })
}
