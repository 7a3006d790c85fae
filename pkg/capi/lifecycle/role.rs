//! What an object is to Cluster API. Providers' kinds are told by their group and the contract's naming rules.

use serde_json::Value;

use super::GROUP;
use crate::object::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Cluster,
    Class,
    ControlPlane,
    /// A MachineDeployment, MachineSet or MachinePool.
    Workers,
    Machine,
    /// A provider's cluster, machine, pool or other cloud resource.
    Infrastructure,
    Template,
    /// What only configures others, such as an identity, a health check or a set of add-ons.
    Setting,
}

impl Role {
    pub fn is_class_or_template(object: &Value) -> bool {
        matches!(Self::of(object), Some(Self::Class | Self::Template))
    }

    /// `None` outside Cluster API's groups, and for kinds that the general rules suit.
    pub fn of(object: &Value) -> Option<Self> {
        let (family, kind) = (object.group().strip_suffix(GROUP)?, object.kind());
        Some(match (family, kind) {
            ("", "Cluster") => Self::Cluster,
            ("", "ClusterClass") => Self::Class,
            ("", "MachineDeployment" | "MachineSet" | "MachinePool") => Self::Workers,
            ("", "Machine") => Self::Machine,
            ("", "MachineHealthCheck" | "MachineDrainRule") | ("addons.", "ClusterResourceSet") => {
                Self::Setting
            }
            _ if !family.ends_with('.') => return None,
            _ if kind.ends_with("Template") => Self::Template,
            _ if kind.ends_with("Identity") => Self::Setting,
            _ if kind.ends_with("ControlPlane") => Self::ControlPlane,
            ("infrastructure.", _) => Self::Infrastructure,
            _ => return None,
        })
    }
}
