//! A preview that reached no cluster: everything would be created, or deleted.

use anyhow::Result;

use super::estimate::Estimator;
use crate::engine::failures::Failures;
use crate::engine::operation::Operation;
use crate::engine::view::ClusterView;
use crate::object::{Action, Change};

pub fn preview(operation: &Operation<'_>, view: ClusterView<'_>) -> Result<()> {
    let mut failures = Failures::default();
    match operation {
        Operation::Apply(batch, _, options) => {
            let estimator = Estimator {
                planned: view.planned,
                options: *options,
            };
            for item in batch.in_order() {
                match estimator.checked(item, None) {
                    Ok(change) => {
                        view.planned.note(&item.object, &change, view.rules);
                        view.journal.record(change);
                    }
                    Err(error) => failures.add(item, error.problem()),
                }
            }
        }
        Operation::Prune(named, _)
        | Operation::Delete(named, _)
        | Operation::DeleteSet { named, .. } => {
            for item in named.in_order() {
                view.journal
                    .record(Change::new(Action::Delete, item.object.value.clone()).unverified());
            }
        }
        _ => {}
    }
    failures.into_result("would be rejected")
}
