//! Going through all of a cluster's kinds, of which some may be broken for good.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde_json::Value;

use super::discovery::{resources, versions};
use super::read::take_items;
use super::resource::api_path;
use super::{ApiError, ApiResource, Client, Request};
use crate::object::Fields;
use crate::object::builtin;
use crate::settings::Timeout;

const PAGE: usize = 500;
/// How long a custom kind gets to answer.
const PATIENCE: Timeout = Timeout::seconds(30);
/// An aggregated API with nothing behind it gives 503 for good, so that is tried only this often.
const TRIES_WHEN_UNAVAILABLE: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

#[derive(Default)]
pub struct Kinds {
    /// Each kind in every version that serves it, the preferred one first.
    pub served: Vec<Vec<ApiResource>>,
    /// The API versions that did not answer.
    pub silent: Vec<(String, ApiError)>,
}

impl Client {
    /// The kinds whose objects can be listed and deleted.
    pub async fn deletable_kinds(&self) -> Result<Kinds, ApiError> {
        let groups = self.send(&Request::get("/apis")).await?;
        let api_versions: Vec<&str> = ["v1"]
            .into_iter()
            .chain(groups.items("/groups").iter().flat_map(versions))
            .collect();
        let describe = async |api_version: &&str| {
            let unknown = ApiResource::new(api_version, "", "", false);
            self.ask(&unknown, &Request::get(api_path(api_version)))
                .await
        };
        let (mut by_kind, mut silent) = (BTreeMap::<_, Vec<ApiResource>>::new(), Vec::new());
        for (api_version, list) in api_versions
            .iter()
            .zip(join_all(api_versions.iter().map(describe)).await)
        {
            let list = match list {
                Ok(list) => list,
                Err(error) if error.is_not_found() => continue,
                Err(error)
                    if builtin::is_group(ApiResource::new(api_version, "", "", false).group()) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    silent.push(((*api_version).to_owned(), error));
                    continue;
                }
            };
            let allows = |resource: &ApiResource, verb: &str| {
                let mut entries = list.items("/resources").iter();
                entries.any(|entry| {
                    entry["name"] == resource.plural
                        && entry.items("/verbs").iter().any(|it| it == verb)
                })
            };
            for resource in resources(&list).filter(|it| allows(it, "list") && allows(it, "delete"))
            {
                by_kind
                    .entry((resource.group().to_owned(), resource.plural.clone()))
                    .or_default()
                    .push(resource);
            }
        }
        Ok(Kinds {
            served: by_kind.into_values().collect(),
            silent,
        })
    }

    /// Gives `each` the objects of a kind, some perhaps twice. While a conversion webhook is down, only the version
    /// that they are stored in can be read, so each of `versions` is tried.
    pub async fn scan(
        &self,
        versions: &[ApiResource],
        namespace: &str,
        selector: &str,
        detail: Detail,
        mut each: impl FnMut(Value),
    ) -> Result<(), ApiError> {
        let mut outcome = Err(ApiError::refusal("it serves no version"));
        for resource in versions {
            let request =
                Request::get(resource.collection_path(namespace)).param("labelSelector", selector);
            let request = request
                .param("limit", PAGE)
                .metadata_only(detail == Detail::Metadata);
            let mut token = String::new();
            outcome = loop {
                match self
                    .ask(resource, &request.clone().param("continue", &token))
                    .await
                {
                    Ok(mut page) => {
                        take_items(resource, &mut page).for_each(&mut each);
                        token = page.text("/metadata/continue").into();
                    }
                    Err(error) if error.is_not_found() => token.clear(),
                    Err(error) => break Err(error),
                }
                if token.is_empty() {
                    break Ok(());
                }
            };
            if outcome.as_ref().err().is_none_or(ApiError::is_forbidden) {
                break;
            }
        }
        outcome
    }

    /// Like [`send`](Self::send), but soon gives up on a custom kind.
    async fn ask(&self, resource: &ApiResource, request: &Request) -> Result<Value, ApiError> {
        if builtin::is_group(resource.group()) {
            return self.send(request).await;
        }
        let asking = async {
            let (mut retries, mut unavailable) = (self.retries(), 0);
            loop {
                match self.send_once(request).await {
                    Err(error) if error.is_transient() && !error.says("conversion webhook") => {
                        unavailable += usize::from(error.code == 503);
                        if unavailable == TRIES_WHEN_UNAVAILABLE {
                            return Err(error);
                        }
                        retries.after(error).await?;
                    }
                    result => return result,
                }
            }
        };
        let silence = || {
            Err(ApiError::refusal(format!(
                "it gave no answer within {PATIENCE}"
            )))
        };
        PATIENCE
            .start()
            .within(asking)
            .await
            .unwrap_or_else(silence)
    }
}
