//! Wording that the messages of a move share.

use crate::error::Problem;

pub const RUN_AGAIN: &str = "run the same step again to finish the move";

/// One line each, and no more than a person would read.
pub fn listed(lines: &[String]) -> String {
    const MOST: usize = 20;
    let mut text: String = lines
        .iter()
        .take(MOST)
        .map(|line| format!("\n  {line}"))
        .collect();
    if lines.len() > MOST {
        text += &format!("\n  and {} more", lines.len() - MOST);
    }
    text
}

/// `message`, with each hint of `causes` once.
pub fn with_hints_of(message: String, causes: &[Problem]) -> Problem {
    let mut problem = Problem::new(message);
    for hint in causes.iter().flat_map(|cause| &cause.hints) {
        if !problem.hints.contains(hint) {
            problem.hints.push(hint.clone());
        }
    }
    problem
}

/// For a failure after which the move can only go forward.
pub fn unfinished(error: &anyhow::Error) -> Problem {
    Problem::of(error)
        .within("the move is unfinished; the target has every object, and no Cluster is active on both sides")
        .hint(RUN_AGAIN)
}
