//! Leaves out what only stands in for a value that a controller writes.

use super::stage::{Transform, Transformed};
use crate::object::placeholders;

pub struct ControllerFields;

impl Transform for ControllerFields {
    fn apply(&self, all: &mut Transformed) {
        for object in &mut all.objects {
            placeholders::drop_from(&mut object.value);
        }
    }
}
