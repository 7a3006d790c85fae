//! The ConfigMap that a source namespace holds while a move is under way. One write to it decides whether an
//! interrupted move is undone or carried on.
//!
//! The run that wrote it last holds the move. Every write is a compare-and-swap, so only the holder can commit or take
//! a commit back. A killed run cannot be told from a slow one, so a new run takes over at once, and a [`Fence`] stops
//! what the old one still sends.

use std::cell::Cell;
use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::graph::Collection;
use super::marks::{LOCK_NAME, MANAGER};
use crate::capi::stored::{RecordSlot, StoredRecord, UnreadableRecord, VersionMark};
use crate::client::{ApiResource, Client, Write, Writer};
use crate::error::Problem;
use crate::object::Fields;

const STORED: StoredRecord<MoveState> = move_format(RecordSlot::ConfigMapKey("move"));

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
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
    #[serde(rename = "places")]
    pub collections: BTreeSet<Collection>,
    /// The uids to delete from the source. Absent until every copy is verified; from then on the move goes forward.
    pub leaving: Option<BTreeSet<String>>,
}

impl MoveState {
    pub fn is_leaving(&self, uid: &str) -> bool {
        self.leaving.as_ref().is_some_and(|uids| uids.contains(uid))
    }
}

pub struct MoveLock<'a> {
    pub state: MoveState,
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
            Self::NoMove(client, namespace) => {
                check_no_move_from(client, namespace, "the cluster").await
            }
        }
    }
}

async fn fetch(source: &Client, namespace: &str) -> Result<Option<(MoveState, Value)>> {
    let stored = source
        .get(&ApiResource::config_maps(), namespace, LOCK_NAME)
        .await;
    let Some(stored) = stored.context("cannot tell whether a move is under way")? else {
        return Ok(None);
    };
    Ok(Some((decode(&STORED, &stored)?, stored)))
}

/// The move that is under way from `namespace`, or was interrupted.
pub async fn read(source: &Client, namespace: &str) -> Result<Option<MoveState>> {
    Ok(fetch(source, namespace).await?.map(|(state, _)| state))
}

/// Like [`read`], for a run that is to take the move over.
pub async fn find<'a>(source: &'a Writer, namespace: &str) -> Result<Option<MoveLock<'a>>> {
    let Some((state, stored)) = fetch(source, namespace).await? else {
        return Ok(None);
    };
    Ok(Some(MoveLock {
        state,
        source,
        stored,
        is_lost: Cell::new(false),
    }))
}

pub async fn check_no_move_from(client: &Client, namespace: &str, side: &str) -> Result<()> {
    let Some(state) = read(client, namespace).await? else {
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
    state: MoveState,
) -> Result<MoveLock<'a>> {
    let mut stored = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": LOCK_NAME, "namespace": namespace},
    });
    STORED.write(&state, &mut stored)?;
    let request = Write::create(&ApiResource::config_maps(), stored.clone());
    let mut lock = MoveLock {
        state: state.clone(),
        source,
        stored,
        is_lost: Cell::new(false),
    };
    lock.store(request, state).await?;
    Ok(lock)
}

impl MoveLock<'_> {
    /// Makes this run the holder. Fails if another has written since this one read.
    pub async fn update(&mut self, change: impl FnOnce(&mut MoveState)) -> Result<()> {
        let mut state = self.state.clone();
        change(&mut state);
        state.run = fastrand::u64(..1 << 53);
        let version = self.stored.resource_version();
        let mut patch = json!({"metadata": {"resourceVersion": version}});
        STORED.write(&state, &mut patch)?;
        self.store(Write::merge_patch(self.path(), patch), state)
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

    pub fn loss(&self) -> Problem {
        let namespace = self.stored.namespace();
        Problem::new(format!(
            "another run is moving clusters out of `{namespace}`, or just has, so this one stops"
        ))
        .hint("let it end, then run this again")
    }

    fn lose(&self) -> anyhow::Error {
        self.is_lost.set(true);
        self.loss().into()
    }

    async fn live(&self) -> Result<Option<Value>> {
        let live = self
            .source
            .get(
                &ApiResource::config_maps(),
                self.stored.namespace(),
                LOCK_NAME,
            )
            .await;
        live.context("cannot tell whether this run still holds the move")
    }

    /// Whoever has finished or undone the move may close it, holder or not: nothing is left to do.
    pub async fn close(&self) -> Result<()> {
        match self
            .source
            .write(&Write::delete(self.path(), Some(self.stored.uid())))
            .await
        {
            Err(error) if !error.is_not_found() && !error.is_conflict() => {
                Err(error).context(format!("cannot delete configmap/{LOCK_NAME}"))
            }
            _ => Ok(()),
        }
    }

    fn path(&self) -> String {
        ApiResource::config_maps().path(self.stored.namespace(), LOCK_NAME)
    }

    async fn store(&mut self, request: Write, state: MoveState) -> Result<()> {
        self.stored = match self.source.write(&request.manager(MANAGER)).await {
            Ok(stored) => stored,
            // After a lost reply, the other writer is this run itself.
            Err(error) if error.is_conflict() || error.is_already_exists() => {
                match self.live().await? {
                    Some(stored) if STORED.read(&stored).as_ref() == Ok(&state) => stored,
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
        self.state = state;
        Ok(())
    }
}

/// The format of the lock, and of a moved Cluster's record.
pub const fn move_format<T: Serialize + DeserializeOwned>(slot: RecordSlot) -> StoredRecord<T> {
    StoredRecord::new(slot, VersionMark::SortedField("formatVersion"), 1)
}

pub fn decode<T: Serialize + DeserializeOwned>(
    format: &StoredRecord<T>,
    holder: &Value,
) -> Result<T, Problem> {
    let (name, known) = (holder.id().qualified(), format.version);
    format.read(holder).map_err(|reason| match reason {
        UnreadableRecord::OtherVersion(version) => Problem::new(format!(
            "{name} has format {version}, and this mixin reads {known}"
        ))
        .hint("use the newer mixin that wrote it"),
        UnreadableRecord::NoVersion | UnreadableRecord::Damaged => {
            Problem::new(format!("{name} is damaged"))
                .hint("find out which side has the clusters, then delete it")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_of_v1_1_0_is_read_and_written_to_the_byte() {
        let released = json!({"data": {"move": concat!(
            r#"{"clusters":["a"],"formatVersion":1,"id":"s/prod/01","leaving":["u"],"#,
            r#""places":[{"apiVersion":"v1","kind":"Secret","namespace":"prod","plural":"secrets"}],"#,
            r#""run":7,"target":"https://new.example","targetId":"t"}"#,
        )}});
        let state = decode(&STORED, &released).unwrap();
        assert!(state.is_leaving("u") && !state.is_leaving("t"));
        let mut written = json!({});
        STORED.write(&state, &mut written).unwrap();
        assert_eq!(written, released);
    }
}
