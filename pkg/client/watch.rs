//! Following some objects as they change.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use futures::future::try_join_all;
use reqwest::Response;
use serde_json::Value;

use super::{ApiError, ApiResource, Client, Request};
use crate::object::{Fields, FieldsMut};
use crate::settings::Timeout;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A watch is renewed this often, so that one that went silent costs no more.
const WATCH_SECONDS: u64 = 60;

/// The state of an object, by name. `None` is absent.
pub type Event = (String, Option<Value>);

/// Tells each object's present state, then its changes. It never ends by itself.
pub struct Watch<'a> {
    client: &'a Client,
    resource: &'a ApiResource,
    namespace: &'a str,
    names: BTreeSet<String>,
    queue: VecDeque<Event>,
    state: State,
}

enum State {
    Fresh,
    Listed(String),
    Streaming(Response, Vec<u8>),
    Interrupted,
    /// The account may not list or watch.
    Polling,
}

impl Client {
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
            state: State::Fresh,
        }
    }
}

impl Watch<'_> {
    pub fn forget(&mut self, name: &str) {
        self.names.remove(name);
    }

    /// `None` once every name is forgotten.
    pub async fn next(&mut self) -> Result<Option<Event>, ApiError> {
        while !self.names.is_empty() {
            match self.queue.pop_front() {
                Some(event) if self.names.contains(&event.0) => return Ok(Some(event)),
                Some(_) => {}
                None => self.advance().await?,
            }
        }
        Ok(None)
    }

    async fn advance(&mut self) -> Result<(), ApiError> {
        self.state = match std::mem::replace(&mut self.state, State::Interrupted) {
            State::Fresh => self.list().await?,
            State::Interrupted => {
                tokio::time::sleep(POLL_INTERVAL).await;
                self.list().await?
            }
            State::Listed(version) => {
                let request = self
                    .request()
                    .param("watch", true)
                    .param("resourceVersion", version);
                match self
                    .client
                    .open(&request.param("timeoutSeconds", WATCH_SECONDS))
                    .await
                {
                    Ok(response) => State::Streaming(response, Vec::new()),
                    Err(error) if matches!(error.code, 403 | 405) => State::Polling,
                    Err(_) => State::Interrupted,
                }
            }
            State::Streaming(response, buffer) => self.read(response, buffer).await,
            State::Polling => {
                tokio::time::sleep(POLL_INTERVAL).await;
                self.poll().await?
            }
        };
        Ok(())
    }

    fn request(&self) -> Request {
        let request = Request::get(self.resource.collection_path(self.namespace));
        match self.names.first() {
            Some(name) if self.names.len() == 1 && !name.contains([',', '=', '\\']) => {
                request.param("fieldSelector", format!("metadata.name={name}"))
            }
            _ => request,
        }
    }

    async fn list(&mut self) -> Result<State, ApiError> {
        let mut found = HashMap::new();
        let keep = |object: Value| {
            if self.names.contains(object.name()) {
                found.insert(object.name().to_owned(), object);
            }
        };
        let state = match self
            .client
            .list_pages(self.resource, &self.request(), usize::MAX, keep)
            .await
        {
            Ok(version) => State::Listed(version.unwrap_or_default()),
            Err(error) if error.is_not_found() => State::Interrupted,
            Err(error) if matches!(error.code, 403 | 405 | 410) => return self.poll().await,
            Err(error) => return Err(error),
        };
        self.queue.extend(
            self.names
                .iter()
                .map(|name| (name.clone(), found.remove(name))),
        );
        Ok(state)
    }

    async fn poll(&mut self) -> Result<State, ApiError> {
        let reads = self
            .names
            .iter()
            .map(|name| self.client.get(self.resource, self.namespace, name));
        let states = try_join_all(reads).await?;
        self.queue.extend(self.names.iter().cloned().zip(states));
        Ok(State::Polling)
    }

    async fn read(&mut self, mut response: Response, mut buffer: Vec<u8>) -> State {
        let chunk = Timeout::seconds(WATCH_SECONDS + 10)
            .start()
            .within(response.chunk())
            .await;
        let Some(Ok(Some(chunk))) = chunk else {
            return State::Interrupted;
        };
        buffer.extend_from_slice(&chunk);
        let whole = buffer
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |end| end + 1);
        for line in buffer
            .drain(..whole)
            .as_slice()
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.is_empty())
        {
            let mut event: Value = serde_json::from_slice(line).unwrap_or_default();
            let object = event.remove_at(&["object"]).unwrap_or_default();
            match event.text("/type") {
                "ADDED" | "MODIFIED" => self
                    .queue
                    .push_back((object.name().to_owned(), Some(object))),
                "DELETED" => self.queue.push_back((object.name().to_owned(), None)),
                _ => return State::Interrupted,
            }
        }
        State::Streaming(response, buffer)
    }
}
