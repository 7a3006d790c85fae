//! The lists of one connection, each with the task that keeps it fresh.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::list::LiveList;
use crate::capi::provider::PROVIDER_LABEL;
use crate::capi::{CLUSTER_NAME_LABEL, is_cluster_api_group};
use crate::client::{ApiError, ApiResource, Client, FollowedCollection, SharedClient};
use crate::event::{self, Reporter};
use crate::object::{Fields, ObjectId};

/// How long a list serves that cannot be watched.
const UNWATCHED: Duration = Duration::from_secs(2);
/// How long it is believed that the account lacks a right.
const REFUSED: Duration = Duration::from_secs(60);

/// A failure is remembered too, or every file of a search would ask again.
struct FetchedList {
    list: Rc<LiveList>,
    failure: Option<ApiError>,
}

pub struct ListCache {
    connection: SharedClient,
    background: Arc<dyn Reporter>,
    /// By group, kind, namespace and selector.
    lists: RefCell<HashMap<[String; 4], Rc<OnceCell<FetchedList>>>>,
    /// By group and kind.
    provider_labels: RefCell<HashMap<[String; 2], Option<String>>>,
    /// With the providers that were installed when they were looked up.
    kinds: RefCell<Option<(String, Rc<[ApiResource]>)>>,
    tasks: RefCell<JoinSet<()>>,
    is_lost: Rc<Cell<bool>>,
}

impl ListCache {
    pub fn new(connection: SharedClient, background: Arc<dyn Reporter>) -> Self {
        Self {
            connection,
            background,
            lists: RefCell::default(),
            provider_labels: RefCell::default(),
            kinds: RefCell::default(),
            tasks: RefCell::default(),
            is_lost: Rc::default(),
        }
    }

    pub fn client(&self) -> &Client {
        &self.connection
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.get()
    }

    /// A list that covers `namespace`. One list serves all namespaces, if the account may have that. Of kinds outside
    /// Cluster API, it has only what is labelled with a cluster.
    pub async fn list(
        &self,
        group: &str,
        kind: &str,
        namespace: &str,
    ) -> Result<Rc<LiveList>, ApiError> {
        let selector = if is_cluster_api_group(group) {
            ""
        } else {
            CLUSTER_NAME_LABEL
        };
        match self.exactly([group, kind, "", selector]).await {
            Err(error) if error.is_forbidden() => {
                self.exactly([group, kind, namespace, selector]).await
            }
            list => list,
        }
    }

    /// Any object, with its kind's resource.
    pub async fn find(&self, id: &ObjectId) -> Result<Option<(ApiResource, Rc<Value>)>, ApiError> {
        let list = if is_cluster_api_group(&id.group) {
            self.list(&id.group, &id.kind, &id.namespace).await?
        } else {
            self.exactly([&id.group, &id.kind, &id.namespace, ""])
                .await?
        };
        Ok(list
            .get(&id.namespace, &id.name)
            .map(|object| (list.resource.clone(), object)))
    }

    /// The label of the provider that brought a kind.
    pub async fn provider_label(
        &self,
        group: &str,
        kind: &str,
    ) -> Result<Option<String>, ApiError> {
        let key = [group, kind].map(String::from);
        if let Some(label) = self.provider_labels.borrow().get(&key) {
            return Ok(label.clone());
        }
        let definition = async {
            let Some(resource) = self.client().preferred_resource(group, kind).await? else {
                return Ok(None);
            };
            self.client()
                .get(&ApiResource::crds(), "", &resource.qualified_plural())
                .await
        };
        let label = match definition.await {
            Err(error) if error.is_forbidden() => None,
            crd => self
                .noted(crd)?
                .and_then(|crd| crd.label(PROVIDER_LABEL).map(Into::into)),
        };
        self.provider_labels.borrow_mut().insert(key, label.clone());
        Ok(label)
    }

    /// The namespaced kinds of Cluster API and its providers. They are looked up again when `providers` differs.
    pub async fn kinds(&self, providers: String) -> Result<Rc<[ApiResource]>, ApiError> {
        if let Some((earlier, kinds)) = &*self.kinds.borrow()
            && *earlier == providers
        {
            return Ok(kinds.clone());
        }
        let served = self.noted(self.client().deletable_kinds().await)?.served;
        let mut kinds = Vec::from_iter(
            served
                .iter()
                .filter_map(|versions| versions.first().cloned()),
        );
        kinds.retain(|kind| kind.namespaced && is_cluster_api_group(kind.group()));
        let kinds: Rc<[ApiResource]> = kinds.into();
        self.kinds.replace(Some((providers, kinds.clone())));
        Ok(kinds)
    }

    async fn exactly(&self, key: [&str; 4]) -> Result<Rc<LiveList>, ApiError> {
        let cell = {
            let mut lists = self.lists.borrow_mut();
            let cell = lists.entry(key.map(String::from)).or_default();
            if cell
                .get()
                .is_some_and(|fetched| fetched.list.is_stale.get())
            {
                *cell = Rc::default();
            }
            cell.clone()
        };
        let fetched = cell.get_or_init(|| Box::pin(self.fetch(key))).await;
        fetched
            .failure
            .clone()
            .map_or_else(|| Ok(fetched.list.clone()), Err)
    }

    async fn fetch(&self, key: [&str; 4]) -> FetchedList {
        let (list, failure) = match self.noted(self.start_following(key).await) {
            Ok(Some(list)) => {
                return FetchedList {
                    list,
                    failure: None,
                };
            }
            Err(error) if !error.is_not_found() => (Rc::<LiveList>::default(), Some(error)),
            _ => (Rc::default(), None),
        };
        match &failure {
            Some(error) if error.is_forbidden() => self.keep_until(&list, sleep(REFUSED)),
            Some(_) => self.keep_until(&list, sleep(UNWATCHED)),
            None => {
                let kind = ApiResource::guessed(&format!("{}/v1", key[0]), key[1], true);
                self.keep_until(&list, until_defined(self.connection.clone(), kind));
            }
        }
        FetchedList { list, failure }
    }

    /// `None` for a kind that is not served.
    async fn start_following(
        &self,
        [group, kind, namespace, selector]: [&str; 4],
    ) -> Result<Option<Rc<LiveList>>, ApiError> {
        let Some(resource) = self.client().preferred_resource(group, kind).await? else {
            return Ok(None);
        };
        let list = Rc::new(LiveList::of(resource.clone()));
        let collection = FollowedCollection {
            resource,
            namespace: namespace.into(),
            selector: selector.into(),
        };
        let add = |object| list.update(object, true);
        let version = self.client().list_to_follow(&collection, add).await?;
        let (client, is_lost, followed) =
            (self.connection.clone(), self.is_lost.clone(), list.clone());
        self.keep_until(&list, async move {
            let update = |object, exists| followed.update(object, exists);
            let end = client.follow(&collection, version, update).await;
            if means_lost(&end) {
                is_lost.set(true);
            } else if matches!(end.code, 403 | 405) {
                sleep(UNWATCHED).await;
            }
        });
        Ok(Some(list))
    }

    fn keep_until(&self, list: &Rc<LiveList>, end: impl Future<Output = ()> + 'static) {
        let (list, mut tasks) = (list.clone(), self.tasks.borrow_mut());
        while tasks.try_join_next().is_some() {}
        tasks.spawn_local(event::reporting(self.background.clone(), async move {
            end.await;
            list.is_stale.set(true);
        }));
    }

    fn noted<T>(&self, result: Result<T, ApiError>) -> Result<T, ApiError> {
        if result.as_ref().is_err_and(means_lost) {
            self.is_lost.set(true);
        }
        result
    }
}

/// Whether the way to the server failed, as opposed to one kind.
fn means_lost(error: &ApiError) -> bool {
    matches!(error.code, 0 | 401 | 502..=504) || error.is_dial_failure()
}

async fn until_defined(client: SharedClient, kind: ApiResource) {
    let crds = ApiResource::crds();
    let mut watch = client.watch(&crds, "", [kind.qualified_plural()].into());
    let pause = loop {
        match watch.next().await {
            Ok(Some((_, None))) => {}
            Err(error) if error.is_forbidden() => break REFUSED,
            // Discovery lags behind a new CRD.
            _ => break UNWATCHED,
        }
    };
    sleep(pause).await;
    client.forget_discovery();
}
