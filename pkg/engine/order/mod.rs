//! Puts a batch into stages. Objects of one stage do not depend on each other.
//!
//! Kinds have a [`Rank`], and a stage is a rank within a round. Everything is in the first round unless it must
//! follow something of its own rank or a later one. Besides what objects need, two things that the written order
//! says are kept, because they work with `kubectl apply`: a workload follows the custom resources before it, and
//! an object stays on its side of a webhook or policy that matches it.

mod needs;
mod rank;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value;

use super::Rules;
use super::resolve::Item;
use crate::error::Problem;
use crate::object::{Fields, ObjectId};
use needs::BatchIndex;
pub use needs::DEPENDS_ON;
pub use rank::{Rank, pod_template};

pub struct Order {
    /// Positions in the batch.
    pub stages: Vec<Vec<usize>>,
    /// For each item, those without which it is not applied.
    pub needs: Vec<Vec<usize>>,
    /// For each item, the objects that must be ready first.
    pub awaits: Vec<Vec<ObjectId>>,
    /// Declared dependencies that are not in the batch, by the item that declares them.
    pub outside: Vec<(usize, ObjectId)>,
}

pub fn for_apply(items: &[Item]) -> Result<Order> {
    let index = BatchIndex::new(items);
    let (awaits, outside) = declared_dependencies(items, &index)?;
    let mut needs: Vec<Vec<usize>> = items.iter().map(|item| index.implied(item)).collect();
    // Ahead of its CRD, a custom resource's place cannot have been meant.
    let is_misplaced = |position: &usize| {
        index
            .crd_of(&items[*position].object)
            .is_some_and(|crd| crd > *position)
    };
    let (misplaced, written): (Vec<usize>, Vec<usize>) = (0..items.len()).partition(is_misplaced);
    let sequence = linearise(items, written.into_iter().chain(misplaced), |at| {
        [&awaits[at][..], &needs[at][..]].concat()
    })?;

    let mut awaited: Vec<Vec<ObjectId>> = awaits
        .iter()
        .map(|all| all.iter().map(|at| items[*at].handle.id.clone()).collect())
        .collect();
    outside
        .iter()
        .for_each(|(position, id)| awaited[*position].push(id.clone()));
    // By wave, then stage. A wave is what lies behind that many waits for readiness, so that no wait holds up
    // what it does not concern.
    let mut place_of = vec![(0, 0); items.len()];
    let mut latest_by_wave: BTreeMap<usize, [Option<usize>; Rank::COUNT]> = BTreeMap::new();
    let mut gates: Vec<usize> = Vec::new();
    for (done, &position) in sequence.iter().enumerate() {
        let item = &items[position];
        let rank = Rank::of(&item.object);
        needs[position].extend(&awaits[position]);
        needs[position].extend(
            gates
                .iter()
                .filter(|gate| intercepts(items, &index, **gate, item)),
        );
        let behind_waits = awaits[position]
            .iter()
            .map(|need| place_of[*need].0 + 1)
            .chain((!awaited[position].is_empty()).then_some(1));
        let wave = needs[position]
            .iter()
            .map(|need| place_of[*need].0)
            .chain(behind_waits)
            .max()
            .unwrap_or(0);
        let stage_in_wave = |other: &usize| {
            Some(place_of[*other])
                .filter(|place| place.0 == wave)
                .map(|place| place.1)
        };
        let latest = latest_by_wave.entry(wave).or_default();
        let mut after = needs[position].iter().filter_map(stage_in_wave).max();
        // What an earlier rank prepares must stay ahead when it has moved to a later round.
        let preparing = if rank == Rank::Custom {
            Rank::Workload
        } else {
            rank
        };
        after = after.max(latest[..preparing as usize].iter().copied().max().flatten());
        if pod_template(&item.object).is_some() {
            after = after.max(latest[Rank::Custom as usize]);
        }
        if rank == Rank::Admission {
            // Custom resources of the batch's own CRDs are meant to pass through the batch's webhooks.
            let stays_ahead = |earlier: &&usize| {
                index.crd_of(&items[**earlier].object).is_none()
                    && intercepts(items, &index, position, &items[**earlier])
            };
            after = after.max(
                sequence[..done]
                    .iter()
                    .filter(stays_ahead)
                    .filter_map(stage_in_wave)
                    .max(),
            );
            gates.push(position);
        }
        let stage = first_stage(rank, after);
        latest[rank as usize] = latest[rank as usize].max(Some(stage));
        place_of[position] = (wave, stage);
    }
    Ok(Order {
        stages: group(&place_of),
        needs,
        awaits: awaited,
        outside,
    })
}

/// The reverse of the ranks and of declared dependencies. The written order plays no part, so that custom
/// resources always go while their controllers still run.
pub fn for_delete(items: &[Item], rules: &dyn Rules) -> Result<Vec<Vec<usize>>> {
    let (declared, _) = declared_dependencies(items, &BatchIndex::new(items))?;
    let sequence = linearise(items, 0..items.len(), |at| declared[at].clone())?;
    let mut stage_of = vec![0; items.len()];
    for &position in &sequence {
        let after = declared[position].iter().map(|need| stage_of[*need]).max();
        stage_of[position] = first_stage(Rank::of(&items[position].object), after);
    }
    for (stage, item) in stage_of.iter_mut().zip(items) {
        if rules.is_deleted_first(&item.object) {
            *stage = usize::MAX;
        }
    }
    Ok(group(&stage_of).into_iter().rev().collect())
}

type Declared = (Vec<Vec<usize>>, Vec<(usize, ObjectId)>);

fn declared_dependencies(items: &[Item], index: &BatchIndex) -> Result<Declared> {
    let (mut inside, mut outside) = (vec![Vec::new(); items.len()], Vec::new());
    for (position, item) in items.iter().enumerate() {
        for id in needs::declared(item)? {
            match index.find(&id) {
                Some(found) => inside[position].push(found),
                None => outside.push((position, id)),
            }
        }
    }
    Ok((inside, outside))
}

/// The first stage of `rank` that comes later than `after`.
fn first_stage(rank: Rank, after: Option<usize>) -> usize {
    let (rank, ranks) = (rank as usize, Rank::COUNT);
    after.map_or(rank, |after| {
        rank + (after + 1).saturating_sub(rank).div_ceil(ranks) * ranks
    })
}

fn group<S: Copy + Ord>(stage_of: &[S]) -> Vec<Vec<usize>> {
    let mut stages: BTreeMap<S, Vec<usize>> = BTreeMap::new();
    stage_of
        .iter()
        .enumerate()
        .for_each(|(position, stage)| stages.entry(*stage).or_default().push(position));
    stages.into_values().collect()
}

/// `wanted`, with whatever an item needs pulled ahead of it.
fn linearise(
    items: &[Item],
    wanted: impl Iterator<Item = usize>,
    needs: impl Fn(usize) -> Vec<usize>,
) -> Result<Vec<usize>> {
    let mut sequence = Vec::new();
    let (mut entered, mut placed) = (vec![false; items.len()], vec![false; items.len()]);
    for start in wanted {
        // No recursion: a chain may be as long as the input.
        let mut path = vec![(start, needs(start).into_iter())];
        while let Some((position, open)) = path.last_mut() {
            entered[*position] = true;
            match open.find(|need| !placed[*need]) {
                Some(need) if entered[need] => {
                    let cycle = path
                        .iter()
                        .map(|step| step.0)
                        .skip_while(|step| *step != need)
                        .chain([need]);
                    let names: Vec<String> = cycle
                        .map(|at| format!("{} ({})", items[at].handle.id, items[at].object.origin))
                        .collect();
                    bail!(
                        Problem::new(format!(
                            "objects depend on each other in a cycle: {}",
                            names.join(" -> ")
                        ))
                        .hint("remove one `depends-on`")
                    );
                }
                Some(need) => path.push((need, needs(need).into_iter())),
                None => {
                    if !std::mem::replace(&mut placed[*position], true) {
                        sequence.push(*position);
                    }
                    path.pop();
                }
            }
        }
    }
    Ok(sequence)
}

/// Whether the webhook configuration, policy or APIService at `gate` may see writes to `item`. Selectors are
/// ignored: an extra stage costs only a round trip.
fn intercepts(items: &[Item], index: &BatchIndex, gate: usize, item: &Item) -> bool {
    let gate = &items[index.policy_of(&items[gate].object).unwrap_or(gate)].object;
    let resource = &item.handle.resource;
    let lists = |rule: &Value, field: &str, word: &str| {
        rule.items(field)
            .iter()
            .any(|entry| [word, "*", "*/*"].contains(&entry.text("")))
    };
    let matches = |rule: &Value| {
        lists(rule, "/apiGroups", resource.group()) && lists(rule, "/resources", &resource.plural)
    };
    let webhook_rules = gate
        .items("/webhooks")
        .iter()
        .flat_map(|webhook| webhook.items("/rules"));
    match gate.kind() {
        _ if Rank::of(&item.object) == Rank::Admission => false,
        "APIService" => gate.text("/spec/group") == resource.group(),
        // Its policy is already in the cluster and may match anything.
        kind if kind.ends_with("Binding") => true,
        _ => webhook_rules
            .chain(gate.items("/spec/matchConstraints/resourceRules"))
            .any(matches),
    }
}
