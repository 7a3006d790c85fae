//! Which ClusterClasses a template needs from elsewhere.

use std::collections::BTreeSet;

use crate::capi::api::GROUP;
use crate::object::{Fields, Object, references};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClassRef {
    pub namespace: String,
    pub name: String,
}

impl ClassRef {
    /// The classes that the Clusters among `objects` use and that are not among them. All go to `namespace`.
    pub fn needed_by(objects: &[Object], namespace: &str) -> BTreeSet<Self> {
        let is_included = |class: &Self| {
            class.namespace == namespace
                && objects
                    .iter()
                    .any(|object| object.is(GROUP, "ClusterClass") && object.name() == class.name)
        };
        objects
            .iter()
            .filter_map(|cluster| Self::of(cluster, namespace))
            .filter(|class| !is_included(class))
            .collect()
    }

    fn of(object: &Object, namespace: &str) -> Option<Self> {
        let class =
            references::class_from(object, namespace).filter(|class| !class.name.is_empty())?;
        Some(Self {
            namespace: class.namespace,
            name: class.name,
        })
    }

    pub(super) fn file_name(&self) -> String {
        format!("clusterclass-{}.yaml", self.name)
    }
}
