//! The ConfigMap that a source namespace holds while a move is under way. One write to it decides whether an
//! interrupted move is undone or carried on.
//!
//! The run that wrote it last holds the move. Every write is a compare-and-swap, so only the holder can commit or take
//! a commit back. A killed run cannot be told from a slow one, so a new run takes over at once, and a [`Fence`] stops
//! what the old one still sends.

use std::cell::Cell;
use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::MANAGER;
use super::graph::Collection;
use crate::client::{ApiResource, Client, Request, Writer};
use crate::error::Problem;
use crate::object::{Fields, FieldsMut};

pub const NAME: &str = "porter-move-in-progress";
const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MoveState {
    /// Also on every copy that the move makes.
    pub id: String,
    /// The run that wrote this last.
    pub run: u64,
    pub target: String,
    pub target_id: String,
    pub clusters: Vec<String>,
    /// Where its objects are, on both sides.
    pub places: BTreeSet<Collection>,
    /// The uids to delete from the source. Absent until every copy is verified; from then on the move goes forward.
    pub leaving: Option<BTreeSet<String>>,
}

pub struct MoveLock<'a> {
    pub entry: MoveState,
    source: &'a Writer,
    stored: Value,
    is_lost: Cell<bool>,
}

/// What must be true for a write to be this run's to make. It is checked after the object is read, and the write names
/// the version or uid that was read, so it cannot land on what a later holder has made of the object.
#[derive(Clone, Copy)]
pub enum Fence<'a> {
    /// The write is right whoever holds the move.
    Open,
    Holding(&'a MoveLock<'a>),
    /// No move from this namespace is under way.
    NoMove(&'a Client, &'a str),
}

impl Fence<'_> {
    pub async fn check(self) -> Result<()> {
        match self {
            Self::Open => Ok(()),
            Self::Holding(lock) => lock.confirm().await,
            Self::NoMove(cluster, namespace) => {
                check_no_move_from(cluster, namespace, "the cluster").await
            }
        }
    }
}

async fn fetch(source: &Client, namespace: &str) -> Result<Option<(MoveState, Value)>> {
    let stored = source
        .get(&ApiResource::config_maps(), namespace, NAME)
        .await;
    let Some(stored) = stored.context("cannot tell whether a move is under way")? else {
        return Ok(None);
    };
    Ok(Some((
        decode(stored.text("/data/move").as_bytes(), &stored)?,
        stored,
    )))
}

/// The move that is under way from `namespace`, or was interrupted.
pub async fn read(source: &Client, namespace: &str) -> Result<Option<MoveState>> {
    Ok(fetch(source, namespace).await?.map(|(state, _)| state))
}

/// Like [`read`], for a run that is to take the move over.
pub async fn find<'a>(source: &'a Writer, namespace: &str) -> Result<Option<MoveLock<'a>>> {
    let Some((entry, stored)) = fetch(source, namespace).await? else {
        return Ok(None);
    };
    Ok(Some(MoveLock {
        entry,
        source,
        stored,
        is_lost: Cell::new(false),
    }))
}

pub async fn check_no_move_from(cluster: &Client, namespace: &str, side: &str) -> Result<()> {
    let Some(state) = read(cluster, namespace).await? else {
        return Ok(());
    };
    let to = state.target;
    bail!(
        Problem::new(format!(
            "{side} is in the middle of a move of `{namespace}` to {to}"
        ))
        .hint("run that move again to finish it")
    )
}

pub async fn open<'a>(
    source: &'a Writer,
    namespace: &str,
    entry: MoveState,
) -> Result<MoveLock<'a>> {
    let stored = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME, "namespace": namespace},
        "data": {"move": encode(&entry)?},
    });
    let request = Request::create(&ApiResource::config_maps(), stored.clone());
    let mut lock = MoveLock {
        entry: entry.clone(),
        source,
        stored,
        is_lost: Cell::new(false),
    };
    lock.store(request, entry).await?;
    Ok(lock)
}

impl MoveLock<'_> {
    /// Makes this run the holder. Fails if another has written since this one read.
    pub async fn update(&mut self, change: impl FnOnce(&mut MoveState)) -> Result<()> {
        let mut entry = self.entry.clone();
        change(&mut entry);
        entry.run = fastrand::u64(..1 << 53);
        let version = self.stored.resource_version();
        let patch =
            json!({"metadata": {"resourceVersion": version}, "data": {"move": encode(&entry)?}});
        self.store(Request::merge_patch(self.path(), patch), entry)
            .await
    }

    /// Fails unless this run still holds the move.
    pub async fn confirm(&self) -> Result<()> {
        let is_ours =
            |live: Value| live.uid() == self.stored.uid() && live["data"] == self.stored["data"];
        if self.live().await?.is_some_and(is_ours) {
            Ok(())
        } else {
            Err(self.lose())
        }
    }

    /// Whether this run has found that another holds the move, or has ended it.
    pub fn is_lost(&self) -> bool {
        self.is_lost.get()
    }

    pub fn loss(&self) -> anyhow::Error {
        anyhow!(
            Problem::new(format!(
                "another run is moving clusters out of `{}`, or just has, so this one stops",
                self.stored.namespace()
            ))
            .hint("let it end, then run this again")
        )
    }

    fn lose(&self) -> anyhow::Error {
        self.is_lost.set(true);
        self.loss()
    }

    async fn live(&self) -> Result<Option<Value>> {
        let live = self
            .source
            .get(&ApiResource::config_maps(), self.stored.namespace(), NAME)
            .await;
        live.context("cannot tell whether this run still holds the move")
    }

    /// Whoever has finished or undone the move may close it, holder or not: nothing is left to do.
    pub async fn close(&self) -> Result<()> {
        match self
            .source
            .write(&Request::delete(self.path(), Some(self.stored.uid())))
            .await
        {
            Err(error) if !error.is_not_found() && !error.is_conflict() => {
                Err(error).context(format!("cannot delete configmap/{NAME}"))
            }
            _ => Ok(()),
        }
    }

    fn path(&self) -> String {
        ApiResource::config_maps().path(self.stored.namespace(), NAME)
    }

    async fn store(&mut self, request: Request, entry: MoveState) -> Result<()> {
        let written = encode(&entry)?;
        self.stored = match self.source.write(&request.manager(MANAGER)).await {
            Ok(stored) => stored,
            // After a lost reply, the other writer is this run itself.
            Err(error) if error.is_conflict() || error.is_already_exists() => {
                match self.live().await? {
                    Some(stored) if stored.text("/data/move") == written => stored,
                    _ => return Err(self.lose()),
                }
            }
            Err(error) if error.is_not_found() && !self.stored.uid().is_empty() => {
                return Err(self.lose());
            }
            Err(error) => {
                return Err(error)
                    .context(format!("cannot write {}", self.stored.id().qualified()));
            }
        };
        self.entry = entry;
        Ok(())
    }
}

/// JSON with the format's version.
pub fn encode(content: &impl Serialize) -> Result<String> {
    let mut value = serde_json::to_value(content)?;
    value
        .map_at(&[])
        .insert("formatVersion".into(), FORMAT_VERSION.into());
    Ok(value.to_string())
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8], holder: &Value) -> Result<T> {
    let name = holder.id().qualified();
    let damaged =
        || format!("{name} is damaged\nhint: find out which side has the clusters, then delete it");
    let value: Value = serde_json::from_slice(bytes).ok().with_context(damaged)?;
    let version = value["formatVersion"].as_u64().with_context(damaged)?;
    ensure!(
        version == FORMAT_VERSION,
        Problem::new(format!(
            "{name} has format {version}, and this mixin reads {FORMAT_VERSION}"
        ))
        .hint("use the newer mixin that wrote it")
    );
    serde_json::from_value(value).ok().with_context(damaged)
}

pub fn is_ledger(object: &Value) -> bool {
    object.is("", "ConfigMap") && object.name() == NAME
}
