//! Puts items in a line, each behind what it needs.

use anyhow::{Result, bail};

use crate::engine::item::Item;
use crate::error::Problem;

/// `wanted`, with whatever an item needs pulled ahead of it.
pub fn linearise(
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
                    let steps = path.iter().map(|(position, _)| *position);
                    let cycle = steps.skip_while(|step| *step != need).chain([need]);
                    bail!(cycle_problem(items, cycle));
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

fn cycle_problem(items: &[Item], cycle: impl Iterator<Item = usize>) -> Problem {
    let names: Vec<String> = cycle
        .map(|at| format!("{} ({})", items[at].handle.id, items[at].object.origin))
        .collect();
    Problem::new(format!(
        "objects depend on each other in a cycle: {}",
        names.join(" -> ")
    ))
    .hint("remove one `depends-on`")
}
