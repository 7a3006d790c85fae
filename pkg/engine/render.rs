//! The objects that operations would send, with no cluster.

use serde_json::Value;

use super::item::Item;
use super::operation::Operation;
use super::view::ClusterView;
use crate::object::Change;

/// In the order of sending. What only a cluster could tell is left out.
pub fn render(operations: &[Operation<'_>], view: ClusterView<'_>) -> Vec<Value> {
    let mut items = Vec::new();
    collect(operations, view, &mut items);
    items.retain(|item| !view.rules.is_private(&item.object));
    for item in &items {
        // Outputs are read from the journal.
        view.journal
            .record(Change::between(None, item.object.value.clone()).unverified());
    }
    items
        .into_iter()
        .map(|item| item.object.value.clone())
        .collect()
}

fn collect<'a>(operations: &'a [Operation<'_>], view: ClusterView<'_>, items: &mut Vec<&'a Item>) {
    for operation in operations {
        match operation {
            Operation::Apply(batch, ..) => {
                for item in batch.in_order() {
                    // Later steps build on this one's CRDs and providers.
                    let creation = Change::between(None, item.object.value.clone());
                    view.planned.note(&item.object, &creation, view.rules);
                    items.push(item);
                }
            }
            Operation::Prune(named, _)
            | Operation::Delete(named, _)
            | Operation::DeleteSet { named, .. } => {
                items.extend(named.in_order());
            }
            Operation::Try { operations, .. } => collect(operations, view, items),
            Operation::InspectSet(_)
            | Operation::Wait(..)
            | Operation::WaitUntil(_)
            | Operation::Store(_)
            | Operation::Move(_)
            | Operation::Later(_) => {}
        }
    }
}
