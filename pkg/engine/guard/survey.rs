//! Reads what a deletion could take along. Any object can own any other, so every kind is listed.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};
use futures::future::join_all;
use serde_json::{Value, json};

use super::node::Node;
use super::verdict::Gap;
use crate::client::{ApiError, ApiResource, Detail};
use crate::engine::membership;
use crate::engine::view::ClusterView;
use crate::event::Activity;
use crate::object::{Fields, ObjectId};

/// Their specs say what goes with them.
const READ_WHOLE: [(&str, &str); 2] = [("apps", "StatefulSet"), ("", "PersistentVolume")];

/// Where to look for what goes with some objects.
#[derive(Default, PartialEq)]
pub struct Territory {
    /// Only what has no namespace can own or hold objects outside its own.
    is_cluster_wide: bool,
    namespaces: BTreeSet<String>,
}

impl Territory {
    pub fn of<'a>(doomed: impl IntoIterator<Item = &'a ObjectId>) -> Self {
        let mut territory = Self::default();
        for id in doomed {
            if !id.namespace.is_empty() {
                territory.namespaces.insert(id.namespace.clone());
                continue;
            }
            territory.is_cluster_wide = true;
            if id.group.is_empty() && id.kind == "Namespace" {
                territory.namespaces.insert(id.name.clone());
            }
        }
        territory
    }
}

/// All that a territory has.
#[derive(Default)]
pub struct Survey {
    pub(super) nodes: Vec<Node>,
    pub(super) gaps: Vec<Gap>,
    pub(super) set_names: HashMap<String, String>,
}

pub async fn survey(view: ClusterView<'_>, territory: &Territory) -> Result<Survey> {
    let mut found = Survey::default();
    if *territory == Territory::default() {
        return Ok(found);
    }
    let _activity = Activity::start("finding what a deletion would take along");
    let (client, namespaces) = (view.connected()?, &territory.namespaces);
    let kinds = client.deletable_kinds().await;
    let mut kinds = kinds.context("cannot list the cluster's kinds")?;
    kinds.served.retain(|versions| {
        !["", "events.k8s.io"].contains(&versions[0].group()) || versions[0].kind != "Event"
    });

    // Two groups may serve the same object.
    let mut seen = HashSet::<String>::new();
    let note = RefCell::new(|live: Value| {
        if let Some(id) = live.label(membership::ID) {
            found
                .set_names
                .insert(id.into(), membership::describe_set(&live));
        }
        let is_gone = view.planned.deletes(&live.id());
        if !is_gone && seen.insert(live.uid().into()) {
            let mut node = node_of(view, &live);
            if live.is_crd() {
                let mut served = kinds.served.iter().map(|versions| &versions[0]);
                let defined = served.find(|kind| kind.qualified_plural() == live.name());
                node.defines = Some(
                    defined
                        .map(|kind| (kind.group().into(), kind.kind.clone()))
                        .unwrap_or_default(),
                );
            }
            found.nodes.push(node);
        }
    });
    let list = async |versions: &[ApiResource], namespace: &str| {
        let is_whole = READ_WHOLE.contains(&(versions[0].group(), &versions[0].kind));
        let detail = if is_whole {
            Detail::Whole
        } else {
            Detail::Metadata
        };
        client
            .scan(versions, namespace, "", detail, |live| {
                note.borrow_mut()(live)
            })
            .await
    };
    let search = async |versions: &Vec<ApiResource>| {
        let kind = &versions[0];
        let mut failure = None;
        if territory.is_cluster_wide || kind.kind == "PersistentVolume" {
            failure = Some(list(versions, "").await.err()?);
        }
        let mut except = BTreeSet::new();
        if kind.namespaced && failure.as_ref().is_none_or(ApiError::is_forbidden) {
            for (name, result) in join_all(
                namespaces
                    .iter()
                    .map(async |it| (it, list(versions, it).await)),
            )
            .await
            {
                match result {
                    Ok(()) => _ = except.insert(name.clone()),
                    Err(error) => failure = Some(error),
                }
            }
        }
        Some(Gap {
            except,
            ..gap(view, kind, &failure?)
        })
    };
    let gaps: Vec<Gap> = join_all(kinds.served.iter().map(search))
        .await
        .into_iter()
        .flatten()
        .collect();
    found.gaps = gaps;
    for (api_version, error) in &kinds.silent {
        let unknown = ApiResource::new(api_version, "", "", true);
        found.gaps.push(Gap {
            name: format!("the kinds of {api_version}"),
            ..gap(view, &unknown, error)
        });
    }
    Ok(found)
}

/// As the earlier steps of a dry run would have left it.
pub fn node_of(view: ClusterView<'_>, live: &Value) -> Node {
    let mut node = Node::of(live, view.rules);
    node.sets
        .retain(|set| !view.planned.releases(&node.id, set));
    node.was_applied &= !node.sets.is_empty();
    node
}

fn gap(view: ClusterView<'_>, kind: &ApiResource, error: &ApiError) -> Gap {
    let sample = Node::of(
        &json!({"apiVersion": kind.api_version, "kind": kind.kind}),
        view.rules,
    );
    Gap {
        group: kind.group().into(),
        kind: kind.kind.clone(),
        is_namespaced: kind.namespaced,
        is_precious: sample.is_cluster || sample.is_claim() || sample.is("", "PersistentVolume"),
        is_forbidden: error.is_forbidden(),
        except: BTreeSet::new(),
        name: kind.qualified_plural(),
        cause: if error.is_forbidden() {
            "this account may not".into()
        } else {
            error.to_string()
        },
    }
}
