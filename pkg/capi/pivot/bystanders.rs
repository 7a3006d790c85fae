//! Dependents of kinds that never travel. The garbage collector would delete them with their owners.

use std::collections::{BTreeSet, HashSet};

use futures::future::join_all;
use serde_json::Value;

use super::Scope;
use super::graph::{Collection, GraphNode};
use super::survey::MoveSource;
use crate::client::{ApiError, ApiResource, Client, Request};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

/// Those with an owner whose uid `is_leaving`. Warns of each, and of the kinds that cannot be searched.
pub async fn find_and_name(
    survey: &MoveSource<'_>,
    is_leaving: impl Fn(&str) -> bool,
) -> Vec<GraphNode> {
    let Scope {
        source, namespace, ..
    } = survey.scope;
    let key = |resource: &ApiResource| (resource.group().to_owned(), resource.kind.clone());
    let mut covered: HashSet<_> = survey
        .places(namespace)
        .iter()
        .map(|place| key(&place.resource()))
        .collect();
    let (mut resources, mut unseen) = collectable_kinds(source).await;
    resources.retain(|resource| covered.insert(key(resource)));
    let list = async |resource: &ApiResource| {
        let probe = Request::get(resource.collection_path(namespace)).param("limit", 1);
        if ask_briefly(source, &probe)
            .await?
            .items("/items")
            .is_empty()
        {
            return Ok(Vec::new());
        }
        Collection::new(resource, namespace).list(source).await
    };
    let mut found = Vec::new();
    for (resource, listed) in resources
        .iter()
        .zip(join_all(resources.iter().map(list)).await)
    {
        match listed {
            Ok(nodes) => found.extend(nodes),
            Err(_) => {
                _ = unseen.insert(
                    format!("{}.{}", resource.plural, resource.group())
                        .trim_end_matches('.')
                        .into(),
                )
            }
        }
    }
    found.retain(|node| {
        node.owner_references()
            .iter()
            .any(|owner| is_leaving(owner.text("/uid")))
    });
    for node in &found {
        let id = node.id().qualified();
        event::warn(format_args!(
            "{id} is left behind, and loses its owner: objects of its kind do not move"
        ));
    }
    if !unseen.is_empty() {
        event::warn(Problem::new(format!("cannot list these in `{namespace}` of the source, so any dependents of moved objects among them are \
             deleted with their owners: {}", Vec::from_iter(unseen).join(", "))).hint("with `list`, `get` and `patch` on a kind, its objects are kept"));
    }
    found
}

/// A passing fault must not hide a dependent, and a broken extension server, which gives 503, must not hold up a move.
/// What is no longer served is empty.
async fn ask_briefly(cluster: &Client, request: &Request) -> Result<Value, ApiError> {
    const MOST_UNAVAILABLE: usize = 4;
    let (mut retries, mut unavailable) = (cluster.retries(), 0);
    loop {
        match cluster.send_once(request).await {
            Err(error) if error.is_transient() && unavailable < MOST_UNAVAILABLE => {
                unavailable += usize::from(error.code == 503);
                retries.after(error).await?;
            }
            Err(error) if error.is_not_found() => return Ok(Value::Null),
            result => return result,
        }
    }
}

/// Each namespaced kind that the garbage collector could delete, in each version, and the APIs that do not answer.
async fn collectable_kinds(cluster: &Client) -> (Vec<ApiResource>, BTreeSet<String>) {
    let (mut resources, mut unseen) = (Vec::new(), BTreeSet::new());
    let groups = ask_briefly(cluster, &Request::get("/apis"))
        .await
        .unwrap_or_else(|_| {
            unseen.insert("the kinds under /apis".into());
            Value::Null
        });
    let versions = groups
        .items("/groups")
        .iter()
        .flat_map(|group| group.items("/versions"));
    let mut paths: Vec<String> = versions
        .map(|version| format!("/apis/{}", version.text("/groupVersion")))
        .collect();
    paths.push("/api/v1".into());
    let documents = join_all(
        paths
            .iter()
            .map(async |path| ask_briefly(cluster, &Request::get(path)).await),
    )
    .await;
    for (path, document) in paths.iter().zip(documents) {
        let Ok(document) = document else {
            unseen.insert(format!("the kinds under {path}"));
            continue;
        };
        for entry in document.items("/resources") {
            let allows = |verb: &str| entry.items("/verbs").iter().any(|it| it == verb);
            // Listing Endpoints draws a deprecation warning, and they follow their Service.
            let is_wanted = entry["namespaced"] == true
                && !["Endpoints", "Event"].contains(&entry.text("/kind"));
            if is_wanted && allows("list") && allows("delete") {
                resources.push(ApiResource::new(
                    document.text("/groupVersion"),
                    entry.text("/kind"),
                    entry.text("/name"),
                    true,
                ));
            }
        }
    }
    (resources, unseen)
}
