//! Dependents of kinds that never travel. The garbage collector would delete them with their owners.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde_json::Value;

use super::graph::{Collection, GraphNode};
use super::source::{MoveSource, Scope};
use crate::client::{ApiResource, Detail};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

/// Endpoints follow their Service, and Events soon go anyway.
const IGNORED_KINDS: [&str; 2] = ["Endpoints", "Event"];

#[derive(Default)]
pub struct Bystanders {
    /// With nothing but their metadata.
    pub dependents: Vec<GraphNode>,
    /// The kinds and APIs that could not be searched.
    pub unsearched: BTreeSet<String>,
}

impl Bystanders {
    /// Those with an owner whose uid is among `leaving`.
    pub async fn find(source: &MoveSource<'_>, leaving: &BTreeSet<String>) -> Self {
        let mut found = Self::default();
        let Ok(kinds) = source.scope.source.deletable_kinds().await else {
            found.unsearched.insert("the kinds under /apis".into());
            return found;
        };
        for (api_version, _) in &kinds.silent {
            found
                .unsearched
                .insert(format!("the kinds under /apis/{api_version}"));
        }
        let never_travels = |kind: &ApiResource| {
            kind.namespaced
                && !IGNORED_KINDS.contains(&kind.kind.as_str())
                && !source.can_move(kind)
        };
        let searches = kinds
            .served
            .iter()
            .filter(|versions| versions.iter().all(never_travels))
            .map(|versions| Self::of_kind(source.scope, versions, leaving));
        for of_kind in join_all(searches).await {
            found.dependents.extend(of_kind.dependents);
            found.unsearched.extend(of_kind.unsearched);
        }
        found
    }

    async fn of_kind(
        scope: Scope<'_>,
        versions: &[ApiResource],
        leaving: &BTreeSet<String>,
    ) -> Self {
        // A scan may give an object twice.
        let mut by_name = BTreeMap::new();
        let keep = |object: Value| {
            let Some(resource) = versions
                .iter()
                .find(|it| it.api_version == object.api_version())
            else {
                return;
            };
            let node = GraphNode {
                collection: Collection::new(resource, scope.namespace),
                object,
            };

            if node.owners().any(|owner| leaving.contains(owner.uid)) {
                by_name.insert(node.name().to_owned(), node);
            }
        };
        let scan = scope
            .source
            .scan(versions, scope.namespace, "", Detail::Metadata, keep);
        let mut unsearched = BTreeSet::new();
        if scan.await.is_err() {
            unsearched.extend(versions.first().map(qualified_plural));
        }
        Self {
            dependents: by_name.into_values().collect(),
            unsearched,
        }
    }

    pub fn warn_of_dependents(&self) {
        for node in &self.dependents {
            let id = node.id().qualified();
            event::warn(format_args!(
                "{id} is left behind, and loses its owner: objects of its kind do not move"
            ));
        }
    }

    pub fn warn_of_unsearched(&self, namespace: &str) {
        if self.unsearched.is_empty() {
            return;
        }
        let kinds = Vec::from_iter(self.unsearched.clone()).join(", ");
        let message = format!(
            "cannot list these in `{namespace}` of the source, so any dependents of moved objects among them are \
             deleted with their owners: {kinds}"
        );
        event::warn(
            Problem::new(message)
                .hint("with `list`, `get` and `patch` on a kind, its objects are kept"),
        );
    }
}

fn qualified_plural(resource: &ApiResource) -> String {
    match resource.group() {
        "" => resource.plural.clone(),
        group => format!("{}.{group}", resource.plural),
    }
}
