//! Leaves out all but ClusterClasses and Cluster API's templates.

use super::stage::{Transform, Transformed};
use crate::object::Fields;
use crate::object::references::CLUSTER_API;

pub struct ClassesOnly;

impl Transform for ClassesOnly {
    fn apply(&self, all: &mut Transformed) {
        let others = all.objects.extract_if(.., |object| {
            let kind = object.kind();
            !object.group().ends_with(CLUSTER_API)
                || (kind != "ClusterClass" && !kind.ends_with("Template"))
        });
        all.unselected.extend(others);
    }
}
