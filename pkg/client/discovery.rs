//! Which kinds a cluster serves. Only the groups in use are asked for, so a broken one elsewhere does no harm.
//!
//! The documents are read here, since `kube::discovery` drops short names and fails when any version does.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};

use super::connection::Client;
use super::error::ApiError;
use super::overview::Overview;
use super::resource::{ApiResource, escaped_api_version, segment, unusual_singular};
use super::retrying::Tries;
use crate::object::{builtin, group_of};

const CORE: &str = "v1";

#[derive(Default)]
pub struct Kinds {
    /// Each kind in every version that serves it, the preferred one first.
    pub served: Vec<Vec<ApiResource>>,
    /// The API versions that did not answer.
    pub silent: Vec<(String, ApiError)>,
}

/// What is asked for while connecting, to save a round trip later.
#[derive(Clone, Copy, PartialEq)]
pub enum Warming {
    /// The groups that nearly every step uses.
    CommonKinds,
    /// For a deletion, whose guard goes through all.
    AllKinds,
}

type Described = (String, Result<APIResourceList, ApiError>);

impl Client {
    /// A kind in the very version asked for.
    pub async fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ApiResource>, ApiError> {
        let list = self.known_resources(api_version).await?;
        Ok(find_kind(&list, kind))
    }

    /// Like [`resource`](Self::resource), but asks once, for a group whose server may not be up yet.
    pub async fn resource_if_answering(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Option<ApiResource> {
        let list = self.fetch_resources(Tries::Once, api_version).await.ok()?;
        find_kind(&list, kind)
    }

    /// A kind in the most preferred version that serves it.
    pub async fn preferred_resource(
        &self,
        group: &str,
        kind: &str,
    ) -> Result<Option<ApiResource>, ApiError> {
        if group.is_empty() {
            return self.resource(CORE, kind).await;
        }
        let fetching = self.fetch_group(Tries::Many, group);
        let group = self.documents.groups.get_or_fetch(group, fetching).await?;
        for api_version in versions(&group) {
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
        let group = self.fetch_group(Tries::Once, group).await.ok()?;
        let asking = versions(&group).map(|version| self.resource_if_answering(version, kind));
        join_all(asking).await.into_iter().flatten().next()
    }

    /// The kind that kubectl would take `name` for. Groups that fail to answer are passed over.
    pub async fn resource_named(&self, name: &str) -> Result<Option<ApiResource>, ApiError> {
        let lists = self.describe_all(|_| Tries::Once).await?;
        let mut answering = Vec::new();
        for list in lists.iter().flat_map(|(_, list)| list) {
            let named = resources(list, &[]).filter(|resource| resource.answers_to(name));
            answering.extend(named.map(|resource| (list, resource)));
        }
        let nearest = answering
            .into_iter()
            .min_by_key(|(_, resource)| resource.distance_from(name));
        Ok(nearest.and_then(|(list, resource)| find_kind(list, &resource.kind)))
    }

    /// The kinds whose objects can be listed and deleted, as of now.
    pub async fn deletable_kinds(&self) -> Result<Kinds, ApiError> {
        let mut by_kind = BTreeMap::<_, Vec<ApiResource>>::new();
        let mut silent = Vec::new();
        for (api_version, list) in self.describe_all(Tries::for_group).await? {
            match list {
                Ok(list) => {
                    for resource in resources(&list, &["list", "delete"]) {
                        let key = (resource.group().to_owned(), resource.plural.clone());
                        by_kind.entry(key).or_default().push(resource);
                    }
                }
                Err(error) if error.is_not_found() => {}
                Err(error) if builtin::is_group(group_of(&api_version)) => return Err(error),
                Err(error) => silent.push((api_version, error)),
            }
        }
        Ok(Kinds {
            served: by_kind.into_values().collect(),
            silent,
        })
    }

    pub(super) async fn warm_discovery(&self, warming: Warming) {
        let warm = async |api_version| {
            if let Ok(list) = self.fetch_resources(Tries::Once, api_version).await {
                self.documents.resources.insert(api_version, list);
            }
        };
        let warm_overview = async {
            if warming == Warming::AllKinds
                && let Ok(overview) = self.fetch_overview(Tries::Once).await
            {
                self.documents.keep_overview(overview);
            }
        };
        futures::join!(join_all([CORE, "apps/v1"].map(warm)), warm_overview);
    }

    /// For when kinds have come or gone.
    pub fn forget_discovery(&self) {
        self.documents.clear();
    }

    /// Every API version as of now, in order of preference. `tries` takes a group.
    async fn describe_all(&self, tries: fn(&str) -> Tries) -> Result<Vec<Described>, ApiError> {
        let overview = async {
            match self.documents.take_overview() {
                Some(overview) => Ok(overview),
                None => self.fetch_overview(Tries::Many).await,
            }
        };
        // Only a server's upgrade changes the core group.
        let (core, overview) = futures::try_join!(self.known_resources(CORE), overview)?;
        let mut all = overview.into_versions();
        all.insert(0, (CORE.into(), Some(Arc::unwrap_or_clone(core))));
        let describe = async |(api_version, told): (String, Option<APIResourceList>)| {
            let list = match told {
                Some(list) => Ok(list),
                None => {
                    let tries = tries(group_of(&api_version));
                    self.fetch_resources(tries, &api_version).await
                }
            };
            (api_version, list)
        };
        Ok(join_all(all.into_iter().map(describe)).await)
    }

    async fn known_resources(&self, api_version: &str) -> Result<Arc<APIResourceList>, ApiError> {
        let fetching = self.fetch_resources(Tries::Many, api_version);
        let known = &self.documents.resources;
        known.get_or_fetch(api_version, fetching).await
    }

    async fn fetch_overview(&self, tries: Tries) -> Result<Overview, ApiError> {
        self.fetch(tries, &Overview::request()?).await
    }

    async fn fetch_group(&self, tries: Tries, group: &str) -> Result<APIGroup, ApiError> {
        let request = http::Request::get(format!("/apis/{}", segment(group))).body(Vec::new());
        self.fetch(tries, &request.map_err(kube::Error::HttpError)?)
            .await
    }

    async fn fetch_resources(
        &self,
        tries: Tries,
        api_version: &str,
    ) -> Result<APIResourceList, ApiError> {
        let escaped = escaped_api_version(api_version);
        let attempt = async || {
            if escaped.contains('/') {
                Ok(self.kube.list_api_group_resources(&escaped).await?)
            } else {
                Ok(self.kube.list_core_api_resources(&escaped).await?)
            }
        };
        self.ask(tries, attempt).await
    }
}

fn versions(group: &APIGroup) -> impl Iterator<Item = &str> {
    group.versions.iter().map(|it| it.group_version.as_str())
}

/// Of two resources that serve it, the last, as in kubectl. OpenShift has `processedtemplates` and `templates`.
fn find_kind(list: &APIResourceList, kind: &str) -> Option<ApiResource> {
    let serving = resources(list, &[]).filter(|resource| resource.kind == kind);
    serving.last()
}

/// Those that allow all of `verbs`, without subresources.
fn resources(list: &APIResourceList, verbs: &[&str]) -> impl Iterator<Item = ApiResource> {
    let wanted = list.resources.iter().filter(|entry| {
        let allows = |verb: &&str| entry.verbs.iter().any(|it| it == verb);
        !entry.name.contains('/') && verbs.iter().all(allows)
    });
    wanted.map(|entry| {
        let status = format!("{}/status", entry.name);
        ApiResource {
            api_version: list.group_version.clone(),
            kind: entry.kind.clone(),
            plural: entry.name.clone(),
            singular: unusual_singular(&entry.singular_name, &entry.kind),
            namespaced: entry.namespaced,
            has_status: list.resources.iter().any(|other| other.name == status),
            short_names: entry.short_names.clone().unwrap_or_default(),
        }
    })
}
