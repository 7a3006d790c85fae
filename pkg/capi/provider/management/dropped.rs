//! What an upgrade removes.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::installed_objects::{self, Found, was_installed};
use super::layout::Layout;
use super::member::Member;
use crate::capi::provider::Label;
use crate::capi::provider::inventory::Installed;
use crate::engine::ClusterView;
use crate::error::Problem;
use crate::object::{Fields, ObjectId};

/// What the members have in the cluster and no longer want. Fails if they want what is a neighbour's.
pub async fn find(
    view: ClusterView<'_>,
    layout: &Layout,
    members: &[Member],
    recorded: &[Installed],
) -> Result<Vec<Found>> {
    let Some(client) = view.client else {
        return Ok(Vec::new());
    };
    let is_member = |one: &Installed| {
        members
            .iter()
            .any(|member| member.instance.is_same_instance(one))
    };
    let changed: Vec<&Member> = members
        .iter()
        .filter(|member| member.may_have_dropped_objects(recorded))
        .collect();
    let neighbours = members
        .iter()
        .flat_map(|member| layout.neighbours(&member.instance));
    let neighbours: Vec<&Installed> = neighbours.filter(|one| !is_member(one)).collect();
    let searched = changed
        .iter()
        .map(|member| &member.instance)
        .chain(neighbours.iter().copied());
    let labels: Vec<&Label> = searched.map(|one| &one.label).collect();
    let wanted: BTreeSet<ObjectId> = members
        .iter()
        .flat_map(|one| &one.objects)
        .map(|object| object.id())
        .collect();
    let mut dropped = Vec::new();
    for (resource, live) in installed_objects::of_providers(view, client, &labels).await? {
        if !wanted.contains(&live.id()) {
            if was_installed(&live)
                && changed
                    .iter()
                    .any(|member| layout.belongs_to(&member.instance, &live))
            {
                dropped.push((resource, live));
            }
        } else if let Some(owner) = neighbours
            .iter()
            .find(|one| resource.namespaced && layout.belongs_to(one, &live))
        {
            bail!(
                Problem::new(format!(
                    "{} belongs to {owner}, and would be overwritten",
                    live.id().qualified()
                ))
                .hint("give each provider its own `namespace`")
            );
        }
    }
    Ok(dropped)
}
