//! Having the target judge, without storing them, the new objects that need no other.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::json;

use super::attempts::settle;
use super::creation::{self, Uids};
use super::graph::{Graph, GraphNode, Members};
use super::marks::MANAGER;
use super::move_set::MoveSet;
use crate::client::{ApiResource, Client, Write, Writer};
use crate::object::Fields;

/// On copies that are never stored.
const MOVE_ID: &str = "dry-run";

#[derive(Default)]
pub struct MoveAdmission {
    /// The members that the target has accepted.
    pub judged: Members,
    /// Those that it can judge only once their namespace exists.
    deferred: Members,
    absent_namespaces: BTreeSet<String>,
}

impl MoveAdmission {
    /// Fails if the target would refuse a member. `present` has its objects.
    pub async fn ask(target: &Client, move_set: &MoveSet, present: &Graph) -> Result<Self> {
        let graph = &move_set.graph;
        let absent_namespaces = absent_namespaces(target, move_set).await?;
        let new = &graph.select(|node| present.get(&node.id()).is_none()) & &move_set.members;
        let first = graph.waves(&new).into_iter().next().unwrap_or_default();
        let lacks_namespace =
            |index: &usize| absent_namespaces.contains(graph.nodes[*index].namespace());
        let (deferred, judged) = first.into_iter().partition(lacks_namespace);
        judge(target, graph, &judged).await?;
        Ok(Self {
            judged,
            deferred,
            absent_namespaces,
        })
    }

    /// Creates the absent namespaces, and has the target judge what waited for them.
    pub async fn complete(&self, target: &Writer, move_set: &MoveSet) -> Result<()> {
        create_namespaces(target, &self.absent_namespaces).await?;
        judge(target, &move_set.graph, &self.deferred).await
    }
}

async fn judge(target: &Client, graph: &Graph, members: &Members) -> Result<()> {
    let judge = async |node: &GraphNode| {
        let reply = target
            .dry_run(&creation::request(node, MOVE_ID, &Uids::new()))
            .await;
        reply.with_context(|| format!("the target would refuse {}", node.id().qualified()))
    };
    settle(graph.each(members).map(judge)).await.map(drop)
}

pub async fn absent_namespaces(target: &Client, move_set: &MoveSet) -> Result<BTreeSet<String>> {
    let mut names: BTreeSet<&str> = move_set.nodes().map(GraphNode::namespace).collect();
    names.remove("");
    let absent = async |name: &str| match target.get(&ApiResource::namespaces(), "", name).await {
        Ok(None) => Ok(Some(name.to_owned())),
        Ok(Some(_)) => Ok(None),
        // An account that is confined to a namespace has one.
        Err(error) if error.is_forbidden() => Ok(None),
        Err(error) => Err(error.into()),
    };
    let absent = settle(names.into_iter().map(absent)).await?;
    Ok(absent.into_iter().flatten().collect())
}

pub async fn create_namespaces(target: &Writer, names: &BTreeSet<String>) -> Result<()> {
    let create = async |name: &String| {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let request = Write::create(&ApiResource::namespaces(), namespace).manager(MANAGER);
        match target.write(&request).await {
            Err(error) if !error.is_already_exists() => {
                Err(error).context(format!("cannot create namespace `{name}` on the target"))
            }
            _ => Ok(()),
        }
    };
    settle(names.iter().map(create)).await.map(drop)
}
