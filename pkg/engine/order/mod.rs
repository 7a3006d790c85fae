//! Puts a batch into stages. Objects of one stage do not depend on each other.
//!
//! Kinds have a [`Rank`], and a stage is a rank within a round. Everything is in the first round unless it must
//! follow something of its own rank or a later one. Besides what objects need, two things that the written order
//! says are kept, because they work with `kubectl apply`: a workload follows the custom resources before it, and
//! an object stays on its side of a webhook or policy that matches it.

mod needs;
mod rank;
mod schedule;
mod sequence;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;

use super::item::Item;
use super::rules::Rules;
use crate::object::ObjectId;
use needs::BatchIndex;
pub use needs::DEPENDS_ON;
pub use rank::{Rank, pods_of};
use schedule::Schedule;
use sequence::linearise;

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
    let declared = Declared::read(items, &index)?;
    let mut needs = declared.inside.clone();
    for (needs, item) in needs.iter_mut().zip(items) {
        needs.extend(index.implied(item));
    }
    let sequence = linearise(items, as_written(items, &index), |at| needs[at].clone())?;

    let mut schedule = Schedule::new(items, &index);
    for position in sequence {
        let needs = &mut needs[position];
        needs.extend(schedule.gates_before(position));
        let mut wave = schedule.wave_after(needs, &declared.inside[position]);
        if !declared.ids[position].is_empty() {
            // What is outside the batch is waited for too.
            wave = wave.max(1);
        }
        schedule.place(position, wave, needs);
    }
    Ok(Order {
        stages: group(&schedule.turns),
        needs,
        awaits: declared.ids,
        outside: declared.outside,
    })
}

/// The reverse of the ranks and of declared dependencies. The written order plays no part, so that custom
/// resources always go while their controllers still run.
pub fn for_delete(items: &[Item], rules: &dyn Rules) -> Result<Vec<Vec<usize>>> {
    let declared = Declared::read(items, &BatchIndex::new(items))?.inside;
    let sequence = linearise(items, 0..items.len(), |at| declared[at].clone())?;
    let mut stage_of = vec![0; items.len()];
    for &position in &sequence {
        let after = declared[position].iter().map(|need| stage_of[*need]).max();
        stage_of[position] = Rank::of(&items[position].object).first_stage(after);
    }
    for (stage, item) in stage_of.iter_mut().zip(items) {
        if rules.is_deleted_first(&item.object) {
            *stage = usize::MAX;
        }
    }
    Ok(group(&stage_of).into_iter().rev().collect())
}

/// Ahead of its CRD, a custom resource's place cannot have been meant, so it goes last.
fn as_written(items: &[Item], index: &BatchIndex) -> impl Iterator<Item = usize> + use<> {
    let is_misplaced = |position: &usize| {
        let crd = index.crd_of(&items[*position].object);
        crd.is_some_and(|crd| crd > *position)
    };
    let (misplaced, written): (Vec<usize>, Vec<usize>) = (0..items.len()).partition(is_misplaced);
    written.into_iter().chain(misplaced)
}

/// What the `depends-on` annotations say.
struct Declared {
    /// For each item, positions in the batch.
    inside: Vec<Vec<usize>>,
    outside: Vec<(usize, ObjectId)>,
    /// For each item, those of both sorts.
    ids: Vec<Vec<ObjectId>>,
}

impl Declared {
    fn read(items: &[Item], index: &BatchIndex) -> Result<Self> {
        let (mut inside, mut outside) = (vec![Vec::new(); items.len()], Vec::new());
        let mut ids = vec![Vec::new(); items.len()];
        for (position, item) in items.iter().enumerate() {
            for id in needs::declared(item)? {
                match index.find(&id) {
                    Some(found) => {
                        inside[position].push(found);
                        ids[position].push(items[found].handle.id.clone());
                    }
                    None => outside.push((position, id)),
                }
            }
        }
        for (position, id) in &outside {
            ids[*position].push(id.clone());
        }
        Ok(Self {
            inside,
            outside,
            ids,
        })
    }
}

fn group<S: Copy + Ord>(stage_of: &[S]) -> Vec<Vec<usize>> {
    let mut stages: BTreeMap<S, Vec<usize>> = BTreeMap::new();
    for (position, stage) in stage_of.iter().enumerate() {
        stages.entry(*stage).or_default().push(position);
    }
    stages.into_values().collect()
}
