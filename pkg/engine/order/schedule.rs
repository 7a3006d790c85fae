//! Gives each item its wave and stage, one item after the other.

use std::collections::BTreeMap;

use serde_json::Value;

use super::needs::BatchIndex;
use super::rank::{Rank, pods_of};
use crate::engine::item::Item;
use crate::object::Fields;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// How many waits for readiness lie ahead of it, so that no wait holds up what it does not concern.
    wave: usize,
    stage: usize,
}

pub struct Schedule<'a> {
    items: &'a [Item],
    index: &'a BatchIndex<'a>,
    /// By position in the batch.
    pub turns: Vec<Turn>,
    placed: Vec<usize>,
    /// The webhook configurations, policies and APIServices among those placed.
    gates: Vec<usize>,
    /// The latest stage of each rank, by wave.
    latest: BTreeMap<usize, [Option<usize>; Rank::COUNT]>,
}

impl<'a> Schedule<'a> {
    pub fn new(items: &'a [Item], index: &'a BatchIndex<'a>) -> Self {
        Self {
            items,
            index,
            turns: vec![Turn::default(); items.len()],
            placed: Vec::new(),
            gates: Vec::new(),
            latest: BTreeMap::new(),
        }
    }

    /// The gates placed so far that may see writes to the item.
    pub fn gates_before(&self, position: usize) -> Vec<usize> {
        let gates = self.gates.iter().copied();
        gates
            .filter(|gate| self.intercepts(*gate, position))
            .collect()
    }

    /// The first wave with all of `needs` written, and all of `awaits` ready.
    pub fn wave_after(&self, needs: &[usize], awaits: &[usize]) -> usize {
        let written = needs.iter().map(|need| self.turns[*need].wave);
        let ready = awaits.iter().map(|need| self.turns[*need].wave + 1);
        written.chain(ready).max().unwrap_or(0)
    }

    /// All of `needs` are placed already.
    pub fn place(&mut self, position: usize, wave: usize, needs: &[usize]) {
        let object = &self.items[position].object;
        let rank = Rank::of(object);
        let after_needs = self.last_stage(wave, needs.iter().copied());
        let mut after = after_needs.max(self.last_preparation(wave, object));
        if rank == Rank::Admission {
            after = after.max(self.last_stage(wave, self.written_ahead_of(position)));
            self.gates.push(position);
        }
        let stage = rank.first_stage(after);
        let latest = &mut self.latest.entry(wave).or_default()[rank as usize];
        *latest = (*latest).max(Some(stage));
        self.turns[position] = Turn { wave, stage };
        self.placed.push(position);
    }

    fn last_stage(&self, wave: usize, positions: impl Iterator<Item = usize>) -> Option<usize> {
        let turns = positions.map(|position| self.turns[position]);
        turns
            .filter(|turn| turn.wave == wave)
            .map(|turn| turn.stage)
            .max()
    }

    /// What an earlier rank prepares must stay ahead when it has moved to a later round. So must the custom
    /// resources that are written before a workload.
    fn last_preparation(&self, wave: usize, object: &Value) -> Option<usize> {
        let latest = self.latest.get(&wave)?;
        let first_unconcerned = match Rank::of(object) {
            Rank::Custom => Rank::Workload,
            rank => rank,
        };
        let prepared = latest[..first_unconcerned as usize]
            .iter()
            .copied()
            .max()
            .flatten();
        if pods_of(object).is_some() {
            return prepared.max(latest[Rank::Custom as usize]);
        }
        prepared
    }

    /// What is written before `gate` and would be seen by it. Custom resources of the batch's own CRDs are meant
    /// to pass through the batch's webhooks.
    fn written_ahead_of(&self, gate: usize) -> impl Iterator<Item = usize> {
        self.placed.iter().copied().filter(move |earlier| {
            self.index.crd_of(&self.items[*earlier].object).is_none()
                && self.intercepts(gate, *earlier)
        })
    }

    /// Whether the webhook configuration, policy or APIService at `gate` may see writes to an item. Selectors
    /// are ignored: an extra stage costs only a round trip.
    fn intercepts(&self, gate: usize, position: usize) -> bool {
        let (items, item) = (self.items, &self.items[position]);
        let gate = &items[self.index.policy_of(&items[gate].object).unwrap_or(gate)].object;
        let resource = &item.handle.resource;
        let lists = |rule: &Value, field: &str, word: &str| {
            rule.items(field)
                .iter()
                .any(|entry| [word, "*", "*/*"].contains(&entry.text("")))
        };
        let matches = |rule: &Value| {
            lists(rule, "/apiGroups", resource.group())
                && lists(rule, "/resources", &resource.plural)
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
}
