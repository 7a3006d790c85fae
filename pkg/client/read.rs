//! Getting and listing objects.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use kube::api::GetParams;
use serde_json::Value;

use super::connection::Client;
use super::error::ApiError;
use super::pages::ListQuery;
use super::resource::ApiResource;
use super::retrying::Tries;
use super::throttle::CONCURRENCY;
use crate::object::{Fields, ObjectId};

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
        self.get_with(Tries::Many, resource, namespace, name).await
    }

    async fn get_with(
        &self,
        tries: Tries,
        resource: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, ApiError> {
        let reading = async {
            let request = resource
                .requests(namespace)
                .get(name, &GetParams::default())?;
            self.fetch(tries, &request).await
        };
        match reading.await {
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
        let query = ListQuery {
            labels: selector,
            ..ListQuery::all(resource, namespace)
        };
        self.collect(&query).await
    }

    /// [`Self::list`], for a kind that the user did not name, whose deprecation is no news to them.
    pub async fn list_unwarned(
        &self,
        resource: &ApiResource,
        namespace: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let query = ListQuery {
            shows_warnings: false,
            ..ListQuery::all(resource, namespace)
        };
        self.collect(&query).await
    }

    async fn collect(&self, query: &ListQuery<'_>) -> Result<Vec<Value>, ApiError> {
        match self.list_pages(query, Vec::push).await {
            Ok((objects, _)) => Ok(objects),
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// Up to `limit` objects that match a field selector (empty: all). Nothing is retried.
    pub async fn first_page(
        &self,
        resource: &ApiResource,
        namespace: &str,
        fields: &str,
        limit: usize,
    ) -> Result<Vec<Value>, ApiError> {
        let query = ListQuery {
            fields,
            tries: Tries::Once,
            page_size: limit,
            most: limit,
            ..ListQuery::all(resource, namespace)
        };
        let (objects, _) = self.list_pages(&query, Vec::push).await?;
        Ok(objects)
    }

    /// The last lines that a pod's container wrote, in its present or its previous run. Nothing is retried.
    pub async fn log_tail(
        &self,
        pod: &ObjectId,
        container: &str,
        previous: bool,
        lines: usize,
    ) -> Result<String, ApiError> {
        let params = kube::api::LogParams {
            container: Some(container.into()),
            previous,
            tail_lines: lines.try_into().ok(),
            ..Default::default()
        };
        let pods = ApiResource::new("v1", "Pod", "pods", true);
        let request = pods.requests(&pod.namespace).logs(&pod.name, &params)?;
        Ok(self.kube.request_text(request).await?)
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
            found = self.find_by_listing(resource, namespace, names).await;
        }
        let mut rest = names.to_vec();
        rest.retain(|name| !found.contains_key(*name));
        let read = async |name| {
            let result = self.get_with(Tries::Once, resource, namespace, name).await;
            (name, result)
        };
        let mut reads = stream::iter(rest).map(read).buffer_unordered(CONCURRENCY);
        while let Some((name, result)) = reads.next().await {
            if let Ok(object) = result {
                found.insert(name.to_owned(), object);
            }
        }
        found
    }

    /// What a list of bounded length tells of `names`.
    async fn find_by_listing(
        &self,
        resource: &ApiResource,
        namespace: &str,
        names: &[&str],
    ) -> HashMap<String, Option<Value>> {
        let wanted: HashSet<&str> = names.iter().copied().collect();
        let keep = |found: &mut HashMap<_, _>, object: Value| {
            if wanted.contains(object.name()) {
                found.insert(object.name().to_owned(), Some(object));
            }
        };
        let query = ListQuery {
            most: names.len() * (1 + STRANGERS_PER_WANTED),
            ..ListQuery::all(resource, namespace)
        };
        let (mut found, has_seen_all) = match self.list_pages(&query, keep).await {
            Ok((found, version)) => (found, version.is_some()),
            Err(error) => (HashMap::new(), error.is_not_found()),
        };
        if has_seen_all {
            for name in wanted {
                found.entry(name.to_owned()).or_insert(None);
            }
        }
        found
    }
}
