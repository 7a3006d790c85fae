//! Maps that choose between alternatives, as `strategy: {type: RollingUpdate, rollingUpdate: …}` does.
//!
//! The server fills in the block of the default choice, and then refuses it beside any other choice.

use serde_json::Value;

/// The fields that name the choice.
const DISCRIMINATORS: [&str; 2] = ["type", "strategy"];

/// The paths of the blocks in `live` whose choice `desired` gives up.
pub fn abandoned<'a>(desired: &Value, live: &'a Value) -> Vec<Vec<&'a str>> {
    let mut blocks = Vec::new();
    collect(
        &mut vec!["spec"],
        &desired["spec"],
        &live["spec"],
        &mut blocks,
    );
    blocks
}

fn collect<'a>(
    path: &mut Vec<&'a str>,
    desired: &Value,
    live: &'a Value,
    blocks: &mut Vec<Vec<&'a str>>,
) {
    let is_abandoned = |block: &str| {
        DISCRIMINATORS.iter().any(
            |field| match (desired[field].as_str(), live[field].as_str()) {
                (Some(wanted), Some(found)) => wanted != found && found.eq_ignore_ascii_case(block),
                _ => false,
            },
        )
    };
    for (key, found) in live.as_object().into_iter().flatten() {
        path.push(key);
        if desired[key].is_object() {
            collect(path, &desired[key], found, blocks);
        } else if found.is_object() && is_abandoned(key) {
            blocks.push(path.clone());
        }
        path.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_block_is_abandoned_only_with_its_choice() {
        let live = json!({"spec": {"type": "ClusterIP", "clusterIP": "a", "s": {"type": "Roll", "roll": {"max": 1}}}});
        let choosing = |choice: &str| json!({"spec": {"type": "NodePort", "s": {"type": choice}}});
        assert_eq!(
            abandoned(&choosing("Recreate"), &live),
            [["spec", "s", "roll"]]
        );
        assert!(abandoned(&choosing("Roll"), &live).is_empty());
    }
}
