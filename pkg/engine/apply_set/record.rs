//! The record of an ApplySet: a Secret that says whose the set is, and where its members may be.
//!
//! Every write names the version that it read, so two runs cannot undo each other's.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::client::{ApiResource, Client, Detail, ObjectRef, Write, Writer};
use crate::engine::membership::{ID, INSTALLATION};
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, ObjectId};

const TOOLING: &str = "applyset.kubernetes.io/tooling";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
const INSTALLATION_ID: &str = "kubernetes.porter.sh/installation-id";
const ANCHORED: &str = "kubernetes.porter.sh/anchored";
const FORMER: &str = "kubernetes.porter.sh/former-span";
/// With the version of the record's format.
const TOOL: &str = "porter-kubernetes/v1";
pub const MANAGER: &str = "porter-kubernetes-applyset";
/// Longer than any run that began before a record was narrowed.
const FORMER_KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// The kinds (`Kind.group`) and namespaces that a set spans, besides its record's own namespace.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub kinds: BTreeSet<String>,
    pub namespaces: BTreeSet<String>,
}

impl Span {
    pub fn of<'a>(ids: impl IntoIterator<Item = &'a ObjectId>, home: &str) -> Self {
        let mut span = Self::default();
        for id in ids {
            span.kinds.insert(
                format!("{}.{}", id.kind, id.group)
                    .trim_end_matches('.')
                    .to_owned(),
            );
            if !id.namespace.is_empty() && id.namespace != home {
                span.namespaces.insert(id.namespace.clone());
            }
        }
        span
    }

    pub fn with(&self, other: &Self) -> Self {
        Self {
            kinds: &self.kinds | &other.kinds,
            namespaces: &self.namespaces | &other.namespaces,
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.kinds.is_superset(&other.kinds) && self.namespaces.is_superset(&other.namespaces)
    }
}

/// What was last narrowed away. A run that overlapped may have put members there since, and then been killed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Former {
    #[serde(flatten)]
    span: Span,
    /// In seconds since 1970.
    until: u64,
}

#[derive(Clone, Default, PartialEq)]
pub struct SetRecord {
    pub span: Span,
    former: Option<Former>,
    pub installation: Option<String>,
    /// Porter's, which tells apart namesakes of two Porter stores.
    pub installation_id: Option<String>,
    /// Whether the step or its objects took the record's namespace. Unknown for a record of v1.1.0.
    pub is_anchored: Option<bool>,
    /// Absent until it is stored.
    version: Option<String>,
}

impl SetRecord {
    pub fn of(secret: &Value) -> Self {
        let text = |key: &str| {
            secret
                .annotation(key)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let list = |key: &str| {
            text(key)
                .iter()
                .flat_map(|text| text.split(','))
                .map(Into::into)
                .collect()
        };
        Self {
            span: Span {
                kinds: list(KINDS),
                namespaces: list(NAMESPACES),
            },
            former: text(FORMER).and_then(|text| serde_json::from_str(&text).ok()),
            installation: text(INSTALLATION),
            installation_id: text(INSTALLATION_ID),
            is_anchored: text(ANCHORED).and_then(|text| text.parse().ok()),
            version: Some(secret.resource_version().into()),
        }
    }

    pub fn is_stored(&self) -> bool {
        self.version.is_some()
    }

    /// As it would be written anew, once deleted.
    pub fn unstored(self) -> Self {
        Self {
            version: None,
            ..self
        }
    }

    /// Everywhere that a member could be.
    pub fn reach(&self) -> Span {
        self.span
            .with(&self.former.clone().unwrap_or_default().span)
    }

    pub fn narrow(&mut self, span: Span) {
        if span == self.span {
            return;
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let recent = self
            .former
            .take()
            .filter(|former| former.until > now.as_secs())
            .unwrap_or_default()
            .span;
        let reach = self.span.with(&recent);
        let dropped = Span {
            kinds: &reach.kinds - &span.kinds,
            namespaces: &reach.namespaces - &span.namespaces,
        };
        self.former = Some(Former {
            span: dropped,
            until: (now + FORMER_KEPT_FOR).as_secs(),
        });
        self.span = span;
    }

    fn annotations(&self) -> Value {
        let list = |words: &BTreeSet<String>| {
            words
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(",")
        };
        let mut annotations = json!({
            TOOLING: TOOL,
            KINDS: list(&self.span.kinds),
            NAMESPACES: list(&self.span.namespaces),
            FORMER: self.former.as_ref().map(|former| json!(former).to_string()),
            INSTALLATION: self.installation,
            INSTALLATION_ID: self.installation_id,
            ANCHORED: self.is_anchored.map(|is_anchored| is_anchored.to_string()),
        });
        annotations.map_at(&[]).retain(|_, value| !value.is_null());
        annotations
    }
}

/// Where a set's record is, which is also the set's identity.
#[derive(Clone)]
pub struct SetParent {
    pub handle: ObjectRef,
    pub id: String,
}

impl SetParent {
    pub fn new(name: &str, namespace: &str) -> Self {
        let digest = Sha256::digest(format!("{name}.{namespace}.Secret."));
        let id = format!("applyset-{}-v1", BASE64_URL_SAFE_NO_PAD.encode(digest));
        Self {
            handle: ObjectRef::new(ApiResource::secrets(), namespace, name),
            id,
        }
    }

    pub fn name(&self) -> &str {
        &self.handle.id.name
    }

    pub fn namespace(&self) -> &str {
        &self.handle.id.namespace
    }

    /// An unstored, empty record when there is none.
    pub async fn read(&self, client: &Client) -> Result<SetRecord> {
        let secret = self
            .handle
            .read(client)
            .await
            .context("cannot read the set's record")?;
        let Some(secret) = secret else {
            return Ok(SetRecord::default());
        };
        let name = self.handle.id.qualified();
        ensure!(
            secret.label(ID) == Some(&self.id),
            Problem::new(format!(
                "{name} exists and is not the record of an ApplySet"
            ))
            .hint("give `applySet` another name")
        );
        if !is_ours(&secret) {
            let tool = secret.annotation(TOOLING).unwrap_or("another tool");
            bail!(
                Problem::new(format!("{name} records a set that is managed by {tool}"))
                    .hint("give `applySet` another name")
            );
        }
        Ok(SetRecord::of(&secret))
    }

    /// Gives the record as stored, or `None` when another write came first.
    pub async fn write(&self, writer: &Writer, record: &SetRecord) -> Result<Option<SetRecord>> {
        let mut metadata = json!({"labels": {ID: self.id}, "annotations": record.annotations()});
        let request = if let Some(version) = &record.version {
            metadata["resourceVersion"] = version.as_str().into();
            Write::merge_patch(self.handle.path(), json!({"metadata": metadata}))
        } else {
            (metadata["name"], metadata["namespace"]) =
                (self.name().into(), self.namespace().into());
            Write::create(
                &self.handle.resource,
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}),
            )
        };
        match writer.write(&request.manager(MANAGER)).await {
            Ok(secret) => Ok(Some(SetRecord::of(&secret))),
            Err(error) if error.is_conflict() || error.is_already_exists() => Ok(None),
            Err(error) if error.is_not_found() && record.is_stored() => Ok(None),
            Err(error) => Err(error).context("cannot write the set's record"),
        }
    }

    /// Conflicts when another write came first.
    pub fn deletion(&self, record: &SetRecord) -> Write {
        Write::delete(self.handle.path(), None).at_version(record.version.as_deref())
    }
}

/// The metadata of every set's record in the cluster, or in `namespaces` for an account that may not see all.
pub async fn find_all(client: &Client, namespaces: &BTreeSet<&str>) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for namespace in [""].iter().chain(namespaces) {
        match client
            .scan(
                &[ApiResource::secrets()],
                namespace,
                ID,
                Detail::Metadata,
                |it| found.push(it),
            )
            .await
        {
            Ok(()) if namespace.is_empty() => break,
            Err(error) if !error.is_forbidden() => {
                return Err(error).context("cannot look for the records of sets");
            }
            _ => {}
        }
    }
    found.retain(|secret| {
        secret.label(ID) == Some(&SetParent::new(secret.name(), secret.namespace()).id)
    });
    Ok(found)
}

pub fn is_ours(secret: &Value) -> bool {
    secret.annotation(TOOLING) == Some(TOOL)
}
