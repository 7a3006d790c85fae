//! Which kinds a cluster serves. Only the groups in use are asked for, so a broken one elsewhere does no harm.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::resource::{api_path, segment};
use super::{ApiError, ApiResource, Client, Request};
use crate::object::Fields;
use crate::object::builtin;

/// Discovery documents by path. Each is fetched once, however many ask at the same time.
#[derive(Default)]
pub struct Discovery(RefCell<HashMap<String, Rc<Document>>>);

type Document = OnceCell<Result<Rc<Value>, ApiError>>;

impl Client {
    /// A kind in the very version asked for.
    pub async fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ApiResource>, ApiError> {
        Ok(resources(&*self.document(api_path(api_version)).await?)
            .find(|resource| resource.kind == kind))
    }

    /// Like [`resource`](Self::resource), but asks once, for a group whose server may not be up yet.
    pub async fn resource_if_answering(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Option<ApiResource> {
        resources(
            &self
                .send_once(&Request::get(api_path(api_version)))
                .await
                .ok()?,
        )
        .find(|resource| resource.kind == kind)
    }

    /// A kind in the most preferred version that serves it.
    pub async fn preferred_resource(
        &self,
        group: &str,
        kind: &str,
    ) -> Result<Option<ApiResource>, ApiError> {
        if group.is_empty() {
            return self.resource("v1", kind).await;
        }
        for api_version in versions(&*self.document(format!("/apis/{}", segment(group))).await?) {
            if let Some(resource) = self.resource(api_version, kind).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Like [`preferred_resource`](Self::preferred_resource), but asks once, for a group that may be broken.
    pub async fn preferred_resource_if_answering(
        &self,
        group: &str,
        kind: &str,
    ) -> Option<ApiResource> {
        if builtin::is_group(group) {
            return self.preferred_resource(group, kind).await.ok()?;
        }
        let document = self
            .send_once(&Request::get(format!("/apis/{}", segment(group))))
            .await
            .ok()?;
        let found =
            join_all(versions(&document).map(|version| self.resource_if_answering(version, kind)))
                .await;
        found.into_iter().flatten().next()
    }

    /// The kind that kubectl would take `name` for. Groups that fail to answer are passed over.
    pub async fn resource_named(&self, name: &str) -> Result<Option<ApiResource>, ApiError> {
        let groups = self.document("/apis".into()).await?;
        let api_versions = ["v1"]
            .into_iter()
            .chain(groups.items("/groups").iter().flat_map(versions));
        let requests: Vec<Request> = api_versions
            .map(|api_version| Request::get(api_path(api_version)))
            .collect();
        let documents = join_all(requests.iter().map(|request| self.send_once(request))).await;
        Ok(documents
            .iter()
            .flatten()
            .flat_map(resources)
            .find(|resource| resource.answers_to(name)))
    }

    /// Asks for the groups that nearly every step uses, alongside the probe, which saves a round trip.
    pub(super) async fn warm_discovery(&self) {
        let warm = async |api_version: &str| {
            let path = api_path(api_version);
            if let Ok(document) = self.send_once(&Request::get(&path)).await {
                self.discovery
                    .0
                    .borrow_mut()
                    .insert(path, Rc::new(Ok(Rc::new(document)).into()));
            }
        };
        join_all(["v1", "apps/v1"].map(warm)).await;
    }

    /// For when kinds have come or gone.
    pub fn forget_discovery(&self) {
        self.discovery.0.borrow_mut().clear();
    }

    /// Null for a group or version that is not served.
    async fn document(&self, path: String) -> Result<Rc<Value>, ApiError> {
        let cell = Rc::clone(
            self.discovery
                .0
                .borrow_mut()
                .entry(path.clone())
                .or_default(),
        );
        let fetch = || async {
            match self.send(&Request::get(path)).await {
                Err(error) if error.is_not_found() => Ok(Rc::default()),
                result => result.map(Rc::new),
            }
        };
        cell.get_or_init(fetch).await.clone()
    }
}

pub(super) fn versions(group: &Value) -> impl Iterator<Item = &str> {
    group
        .items("/versions")
        .iter()
        .map(|version| version.text("/groupVersion"))
}

pub(super) fn resources(list: &Value) -> impl Iterator<Item = ApiResource> {
    let entries = list.items("/resources");
    entries
        .iter()
        .filter(|entry| !entry.text("/name").contains('/'))
        .map(move |entry| {
            let status = format!("{}/status", entry.text("/name"));
            ApiResource {
                api_version: list.text("/groupVersion").into(),
                kind: entry.text("/kind").into(),
                plural: entry.text("/name").into(),
                namespaced: entry["namespaced"] == true,
                has_status: entries.iter().any(|other| other["name"] == status),
                short_names: entry
                    .items("/shortNames")
                    .iter()
                    .map(|name| name.text("").into())
                    .collect(),
            }
        })
}
