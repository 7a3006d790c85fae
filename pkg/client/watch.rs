//! Following some objects as they change.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::ControlFlow;
use std::time::Duration;

use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::BoxStream;
use kube::api::{WatchEvent, WatchParams};
use serde_json::Value;

use super::connection::Client;
use super::error::ApiError;
use super::pages::{ListQuery, unless_empty};
use super::resource::ApiResource;
use super::transport::Streamed;
use crate::object::Fields;
use crate::retry;
use crate::settings::Timeout;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A watch is renewed this often, so that one that went silent costs no more.
pub(super) const WATCH_SECONDS: u32 = 60;
pub(super) const LONGEST_SILENCE: Timeout = Timeout::seconds(WATCH_SECONDS as u64 + 10);

/// The state of an object, by name. `None` is absent.
pub type Sighting = (String, Option<Value>);

type WatchEvents = BoxStream<'static, kube::Result<WatchEvent<Value>>>;

/// Tells each object's present state, then its changes. It never ends by itself.
pub struct Watch<'a> {
    client: &'a Client,
    resource: &'a ApiResource,
    namespace: &'a str,
    names: BTreeSet<String>,
    queue: VecDeque<Sighting>,
    phase: WatchPhase,
}

enum WatchPhase {
    Listing,
    Listed(String),
    Streaming(WatchEvents),
    /// Lists again after a pause.
    Interrupted,
    /// The account may not list or watch.
    Polling,
    /// Polls again after a pause.
    Polled,
}

impl Client {
    pub(super) async fn open_watch(
        &self,
        resource: &ApiResource,
        namespace: &str,
        params: &WatchParams,
        version: &str,
    ) -> Result<WatchEvents, ApiError> {
        let mut request = resource.requests(namespace).watch(params, version)?;
        request.extensions_mut().insert(Streamed);
        Ok(self.kube.request_events(request).await?.boxed())
    }

    pub fn watch<'a>(
        &'a self,
        resource: &'a ApiResource,
        namespace: &'a str,
        names: BTreeSet<String>,
    ) -> Watch<'a> {
        Watch {
            client: self,
            resource,
            namespace,
            names,
            queue: VecDeque::new(),
            phase: WatchPhase::Listing,
        }
    }
}

impl Watch<'_> {
    pub fn forget(&mut self, name: &str) {
        self.names.remove(name);
    }

    /// `None` once every name is forgotten.
    pub async fn next(&mut self) -> Result<Option<Sighting>, ApiError> {
        let (never, pauses) = (Timeout::NONE.start(), retry::every(POLL_INTERVAL));
        let sighting = retry::poll_within(never, pauses, async || self.advance().await).await?;
        Ok(sighting.unwrap_or_default())
    }

    /// Goes on until there is something to tell, or it is time for a pause.
    async fn advance(&mut self) -> Result<ControlFlow<Option<Sighting>>, ApiError> {
        while !self.names.is_empty() {
            if let Some(sighting) = self.queue.pop_front() {
                if self.names.contains(&sighting.0) {
                    return Ok(ControlFlow::Break(Some(sighting)));
                }
                continue;
            }
            // A caller that stops waiting leaves it interrupted.
            self.phase = match std::mem::replace(&mut self.phase, WatchPhase::Interrupted) {
                WatchPhase::Listing => self.list().await?,
                WatchPhase::Listed(version) => match self.open(&version).await {
                    Ok(events) => WatchPhase::Streaming(events),
                    Err(error) if matches!(error.code, 403 | 405) => WatchPhase::Polled,
                    Err(_) => WatchPhase::Interrupted,
                },
                WatchPhase::Streaming(events) => self.read(events).await,
                WatchPhase::Polling => self.poll().await?,
                WatchPhase::Interrupted => {
                    self.phase = WatchPhase::Listing;
                    return Ok(ControlFlow::Continue(()));
                }
                WatchPhase::Polled => {
                    self.phase = WatchPhase::Polling;
                    return Ok(ControlFlow::Continue(()));
                }
            };
        }
        Ok(ControlFlow::Break(None))
    }

    fn field_selector(&self) -> String {
        match self.names.first() {
            Some(name) if self.names.len() == 1 && !name.contains([',', '=', '\\']) => {
                format!("metadata.name={name}")
            }
            _ => String::new(),
        }
    }

    async fn list(&mut self) -> Result<WatchPhase, ApiError> {
        let query = ListQuery {
            fields: &self.field_selector(),
            ..ListQuery::all(self.resource, self.namespace)
        };
        let keep = |found: &mut HashMap<_, _>, object: Value| {
            if self.names.contains(object.name()) {
                found.insert(object.name().to_owned(), object);
            }
        };
        let (mut found, phase) = match self.client.list_pages(&query, keep).await {
            Ok((found, version)) => (found, WatchPhase::Listed(version.unwrap_or_default())),
            Err(error) if error.is_not_found() => (HashMap::new(), WatchPhase::Interrupted),
            Err(error) if matches!(error.code, 403 | 405 | 410) => return Ok(WatchPhase::Polling),
            Err(error) => return Err(error),
        };
        for name in &self.names {
            self.queue.push_back((name.clone(), found.remove(name)));
        }
        Ok(phase)
    }

    async fn open(&self, version: &str) -> Result<WatchEvents, ApiError> {
        let params = WatchParams {
            field_selector: unless_empty(&self.field_selector()),
            timeout: Some(WATCH_SECONDS),
            bookmarks: false,
            ..WatchParams::default()
        };
        self.client
            .open_watch(self.resource, self.namespace, &params, version)
            .await
    }

    async fn read(&mut self, mut events: WatchEvents) -> WatchPhase {
        let Some(Some(Ok(event))) = LONGEST_SILENCE.start().within(events.next()).await else {
            return WatchPhase::Interrupted;
        };
        self.queue.push_back(match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                (object.name().to_owned(), Some(object))
            }
            WatchEvent::Deleted(object) => (object.name().to_owned(), None),
            WatchEvent::Bookmark(_) | WatchEvent::Error(_) => return WatchPhase::Interrupted,
        });
        WatchPhase::Streaming(events)
    }

    async fn poll(&mut self) -> Result<WatchPhase, ApiError> {
        let read = |name| self.client.get(self.resource, self.namespace, name);
        let states = try_join_all(self.names.iter().map(String::as_str).map(read)).await?;
        self.queue.extend(self.names.iter().cloned().zip(states));
        Ok(WatchPhase::Polled)
    }
}
