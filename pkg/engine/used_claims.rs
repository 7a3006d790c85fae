//! The claims that go with a Secret's generated values: a database's files are of no use without its password.
//!
//! The Secret has their names in an annotation, since the workloads that tie the two together are deleted first.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::item::Item;
use super::order::Rank;
use crate::client::{ApiError, ApiResource, ObjectRef, Write, Writer};
use crate::object::annotations::UpdatePolicy;
use crate::object::claim_names::{claim_prefix, without_ordinal};
use crate::object::references::Reference;
use crate::object::{Fields, ObjectId, PodSpec, generated, names};

const CLAIMS: &str = "kubernetes.porter.sh/claims-v1";
const MANAGER: &str = "porter-kubernetes-claims";
const ANY: &str = "*";

/// Names of claims in one namespace. `NAME-*` stands for a StatefulSet's, and `*` for all.
#[derive(Clone, Default, PartialEq)]
pub struct UsedClaims(BTreeSet<String>);

impl UsedClaims {
    /// None unless `live` has generated values. If nothing is known of its users, any claim may be theirs.
    pub fn of(live: &Value) -> Self {
        if !generated::is_in(live) {
            return Self::default();
        }
        Self::parse(live.annotation(CLAIMS).unwrap_or(ANY))
    }

    fn parse(list: &str) -> Self {
        Self(list.split_terminator(',').map(Into::into).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, claim: &str) -> bool {
        let is_of_a_set = without_ordinal(claim)
            .is_some_and(|prefix| self.0.contains(&format!("{prefix}-{ANY}")));
        is_of_a_set || self.0.contains(claim) || self.0.contains(ANY)
    }

    fn add_those_of(&mut self, object: &Value) {
        if object.is("", "PersistentVolumeClaim") {
            self.0.insert(object.name().into());
        }
        for template in object.items("/spec/volumeClaimTemplates") {
            self.0
                .insert(format!("{}-{ANY}", claim_prefix(object, template)));
        }
        let claims = used_by_pods(object, "PersistentVolumeClaim");
        self.0.extend(claims.into_iter().map(|id| id.name));
    }
}

fn used_by_pods(object: &Value, kind: &str) -> Vec<ObjectId> {
    let references = PodSpec::run_by(object).map(|pod| Reference::of_pods(object, pod));
    let ids = references.iter().flatten().filter_map(Reference::id);
    ids.filter(|id| id.kind == kind).collect()
}

/// The Secrets in its own namespace that a custom resource may refer to.
fn referred_to_by(custom: &Value) -> Vec<ObjectId> {
    let mut secrets = Vec::new();
    for reference in Reference::all_of(custom) {
        let id = ObjectId::new("", "Secret", custom.namespace(), &reference.name);
        if !id.namespace.is_empty()
            && reference.may_mean(&id)
            && names::check_subdomain("name", &id.name).is_ok()
        {
            secrets.push(id);
        }
    }
    secrets
}

/// Adds the batch's claims to its Secrets that exist by now, and to those of other steps that its objects use.
pub async fn record(writer: &Writer, batch: &[Item]) -> Result<(), ApiError> {
    let mut secrets = BTreeSet::new();
    for Item { object, .. } in batch {
        let mut claims = UsedClaims::default();
        claims.add_those_of(object);
        if !claims.is_empty() {
            secrets.extend(used_by_pods(object, "Secret"));
        }
        if Rank::of(object) == Rank::Custom {
            secrets.extend(referred_to_by(object));
        }
    }
    for secret in batch
        .iter()
        .map(|item| &item.object)
        .filter(|object| object.is_secret())
    {
        if generated::is_in(secret) {
            secrets.insert(secret.id());
        } else {
            secrets.remove(&secret.id());
        }
    }
    let record = async |id: &ObjectId| {
        let handle = ObjectRef::new(ApiResource::secrets(), &id.namespace, &id.name);
        let attempt = async || add(writer, &handle, batch).await;
        match writer.retry(attempt, ApiError::is_conflict).await {
            // Another step's Secret need not be this account's to see.
            Err(error) if error.is_forbidden() || error.is_not_found() => Ok(()),
            result => result,
        }
    };
    try_join_all(secrets.iter().map(record)).await.map(drop)
}

/// `None` when the batch has nothing that tells what the Secret is for.
fn claims_beside(secret: &ObjectId, batch: &[Item]) -> Option<UsedClaims> {
    let (mut claims, mut has_user) = (UsedClaims::default(), false);
    for Item { object, .. } in batch {
        if object.namespace() != secret.namespace {
            continue;
        }
        claims.add_those_of(object);
        has_user |= used_by_pods(object, "Secret").contains(secret);
        // An operator names the claims of a custom resource as it likes.
        if Rank::of(object) == Rank::Custom
            && Reference::possible_in(object)
                .iter()
                .any(|reference| reference.may_mean(secret))
        {
            claims.0.insert(ANY.into());
        }
    }
    (has_user || !claims.is_empty()).then_some(claims)
}

async fn add(writer: &Writer, secret: &ObjectRef, batch: &[Item]) -> Result<(), ApiError> {
    let Some(live) = secret.read(writer).await? else {
        return Ok(());
    };
    if !generated::is_in(&live) || UpdatePolicy::CreateOnly.is_of(&live) {
        return Ok(());
    }
    let Some(claims) = claims_beside(&secret.id, batch) else {
        return Ok(());
    };
    let mut all = UsedClaims::parse(live.annotation(CLAIMS).unwrap_or_default());
    all.0.extend(claims.0);
    let list = Vec::from_iter(all.0).join(",");
    if live.annotation(CLAIMS) == Some(&list) {
        return Ok(());
    }
    let metadata =
        json!({"resourceVersion": live.resource_version(), "annotations": {CLAIMS: list}});
    let patch = Write::merge_patch(secret.path(), json!({"metadata": metadata}));
    writer.write(&patch.manager(MANAGER)).await.map(drop)
}
