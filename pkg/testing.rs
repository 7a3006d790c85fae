//! What the property tests share. Every run tries the same cases.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A text made of `count` of `pieces`.
pub fn jumble(
    pieces: &[&'static str],
    count: std::ops::RangeInclusive<usize>,
) -> impl Strategy<Value = String> + Clone + use<> {
    prop::collection::vec(select(pieces.to_vec()), count).prop_map(|pieces| pieces.concat())
}

/// For a test that judges its cases together.
pub fn samples<S: Strategy>(strategy: S, count: u32) -> Vec<S::Value> {
    let mut runner = TestRunner::new(seeded(count));
    (0..count)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect()
}
