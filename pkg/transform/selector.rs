//! `selector`: only the manifests that match are used.

use super::stage::{Provenance, Transform, Transformed};
use crate::object::Selector;

impl Transform for Selector {
    fn apply(&self, all: &mut Transformed) {
        if all.provenance == Provenance::Manifests {
            all.unselected
                .extend(all.objects.extract_if(.., |object| !self.matches(object)));
        }
    }
}
