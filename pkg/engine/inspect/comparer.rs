//! Applying as a dry run, only to learn whether an object would change.

use serde_json::Value;

use crate::client::{ApiError, Client};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::engine::options::Options;
use crate::engine::preview::Estimator;
use crate::engine::view::ClusterView;
use crate::object::{Change, Quantity};

/// The maps whose values are quantities, which the server stores in a spelling of its own.
const QUANTITY_MAPS: [&str; 9] = [
    "capacity",
    "default",
    "defaultRequest",
    "hard",
    "limits",
    "max",
    "min",
    "overhead",
    "requests",
];

pub struct Comparer<'a> {
    view: ClusterView<'a>,
    client: &'a Client,
    options: Options,
}

impl<'a> Comparer<'a> {
    /// Whether a run would be allowed to undo the drift is not the question.
    pub fn new(view: ClusterView<'a>, client: &'a Client, options: Options) -> Self {
        let options = Options {
            overwrite: true,
            force: false,
            ..options
        };
        Self {
            view,
            client,
            options,
        }
    }

    /// For when the server refuses the dry run, as it does to an account that may only read.
    pub fn estimate(&self, item: &Item, live: &Value) -> Change {
        let estimator = Estimator {
            planned: self.view.planned,
            options: self.options,
        };
        let mut after = estimator.merged(item, Some(live));
        spell_as(&mut after, live, false);
        Change::between(Some(live), after).unverified()
    }
}

/// Gives each quantity in `value` the spelling of an equal one in `live`.
fn spell_as(value: &mut Value, live: &Value, holds_quantities: bool) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                if holds_quantities
                    && let Some(quantity) = Quantity::of(field)
                    && Quantity::of(&live[key]) == Some(quantity)
                {
                    *field = live[key].clone();
                } else {
                    spell_as(field, &live[key], QUANTITY_MAPS.contains(&key.as_str()));
                }
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                spell_as(item, &live[position], false);
            }
        }
        _ => {}
    }
}

impl Interpreter for Comparer<'_> {
    const APPLYING: &'static str = "comparing";
    const NOT_APPLIED: &'static str = "could not be compared";

    fn view(&self) -> ClusterView<'_> {
        self.view
    }

    fn client(&self) -> &Client {
        self.client
    }

    fn options(&self) -> Options {
        self.options
    }

    fn can_try_without(&self, _: &Item) -> bool {
        true
    }

    /// A dry run that fails for a passing reason, such as a webhook that is down, is not waited out.
    fn excuse(&self, item: &Item, live: Option<&Value>, _: &ApiError) -> Option<Change> {
        Some(self.estimate(item, live?))
    }

    async fn recreate(&self, _: &Item, _: &Value) -> Result<Value, ApiError> {
        Err(ApiError::refusal("a comparison replaces nothing"))
    }
}
