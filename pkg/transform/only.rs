//! Leaves out the objects that a stage is not about.

use serde_json::Value;

use super::stage::{Transform, Transformed};

#[derive(Clone, Copy)]
pub struct Only(pub fn(&Value) -> bool);

impl Transform for Only {
    fn apply(&self, all: &mut Transformed) {
        all.unselected
            .extend(all.objects.extract_if(.., |object| !self.0(object)));
    }
}
