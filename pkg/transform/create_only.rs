//! Gives every object `update: create-only`.

use super::stage::{Transform, Transformed};
use crate::object::FieldsMut;
use crate::object::annotations::UPDATE;

pub struct CreateOnly;

impl Transform for CreateOnly {
    fn apply(&self, all: &mut Transformed) {
        for object in &mut all.objects {
            object.value.set_annotation(UPDATE, "create-only");
        }
    }
}
