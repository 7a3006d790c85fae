//! Which ClusterClasses a template needs from elsewhere.

use std::collections::BTreeSet;

use crate::capi::api::GROUP;
use crate::object::{Fields, Object};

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
        let clusters = objects.iter().filter(|object| object.is(GROUP, "Cluster"));
        clusters
            .filter_map(|cluster| Self::of(cluster, namespace))
            .filter(|class| !is_included(class))
            .collect()
    }

    fn of(cluster: &Object, namespace: &str) -> Option<Self> {
        let topology = cluster.pointer("/spec/topology")?;
        // The first spelling is v1beta2's, the second v1beta1's.
        let either = |pointers: [&str; 2]| {
            pointers
                .map(|at| topology.text(at))
                .into_iter()
                .find(|it| !it.is_empty())
        };
        Some(Self {
            namespace: either(["/classRef/namespace", "/classNamespace"])
                .unwrap_or(namespace)
                .into(),
            name: either(["/classRef/name", "/class"])?.into(),
        })
    }

    pub(super) fn file_name(&self) -> String {
        format!("clusterclass-{}.yaml", self.name)
    }
}
