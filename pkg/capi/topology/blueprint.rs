//! Everything that the computation knows of one Cluster, as plain data.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fields::Dotted;
use super::labels::{DEPLOYMENT_NAME, POOL_NAME};
use crate::capi::contract::Contract;

pub struct Blueprint {
    /// In the form of v1beta2, like `class`.
    pub cluster: Value,
    pub class: Value,
    /// The version of Cluster API's own types that the controller writes.
    pub core: Contract,
    /// In the order in which the controller goes through them.
    pub groups: Vec<Group>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupRole {
    Infrastructure,
    ControlPlane,
    Deployment,
    Pool,
}

/// An object's place in its group, in the order in which they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Bootstrap,
    Machines,
    Main,
    HealthCheck,
}

pub type Slots = BTreeMap<Slot, Value>;

/// The infrastructure cluster, the control plane or one group of workers, with the objects that serve it.
pub struct Group {
    pub role: GroupRole,
    /// What the topology calls a group of workers.
    pub name: String,
    /// Its entry in the Cluster's topology.
    pub topology: Value,
    /// Its entry in the class.
    pub class: Value,
    /// What shapes the references and settings of the main object.
    pub contract: Contract,
    /// Empty for a group that is to go.
    pub templates: Slots,
    pub current: Slots,
    /// An annotation keeps it at its present version, and so keeps every other change from it too.
    pub held: bool,
}

impl GroupRole {
    pub const WORKERS: [Self; 2] = [Self::Deployment, Self::Pool];

    pub fn is_workers(self) -> bool {
        Self::WORKERS.contains(&self)
    }

    /// The key under which `builtin`, naming templates and patch selectors know this role.
    pub fn key(self) -> &'static str {
        match self {
            Self::Infrastructure => "infrastructureCluster",
            Self::ControlPlane => "controlPlane",
            Self::Deployment => "machineDeployment",
            Self::Pool => "machinePool",
        }
    }

    pub fn workers_kind(self) -> &'static str {
        if self == Self::Pool {
            "MachinePool"
        } else {
            "MachineDeployment"
        }
    }

    pub fn name_label(self) -> &'static str {
        if self == Self::Pool {
            POOL_NAME
        } else {
            DEPLOYMENT_NAME
        }
    }

    /// Where the class names the template for each slot.
    pub fn template_references(self) -> &'static [(Slot, &'static str)] {
        match self {
            Self::Infrastructure => &[(Slot::Main, "templateRef")],
            Self::ControlPlane => &[
                (Slot::Main, "templateRef"),
                (Slot::Machines, "machineInfrastructure.templateRef"),
            ],
            _ => &[
                (Slot::Bootstrap, "bootstrap.templateRef"),
                (Slot::Machines, "infrastructure.templateRef"),
            ],
        }
    }
}

impl Group {
    pub fn new(role: GroupRole, name: &str, contract: Contract) -> Self {
        let (topology, class, templates, current) = Default::default();
        Self {
            role,
            name: name.into(),
            topology,
            class,
            contract,
            templates,
            current,
            held: false,
        }
    }

    pub fn is_removed(&self) -> bool {
        self.templates.is_empty()
    }

    /// Whether the object in `slot` is a copy of its template, replaced on change, rather than an instance of it.
    pub fn is_copied(&self, slot: Slot) -> bool {
        matches!(slot, Slot::Bootstrap | Slot::Machines) && self.role != GroupRole::Pool
    }

    /// The field that refers to the object in `slot`: the Cluster's for the main object, else the main object's.
    pub fn reference_path(&self, slot: Slot) -> String {
        match (self.role, slot) {
            (GroupRole::Infrastructure, _) => "spec.infrastructureRef".into(),
            (GroupRole::ControlPlane, Slot::Main) => "spec.controlPlaneRef".into(),
            (GroupRole::ControlPlane, _) => {
                format!("{}.infrastructureRef", self.contract.machine_settings())
            }
            (_, Slot::Bootstrap) => "spec.template.spec.bootstrap.configRef".into(),
            _ => "spec.template.spec.infrastructureRef".into(),
        }
    }

    pub fn version_path(&self) -> &'static str {
        if self.role.is_workers() {
            "spec.template.spec.version"
        } else {
            "spec.version"
        }
    }

    /// Empty for a group that is yet to be created.
    pub fn current_version(&self) -> &str {
        self.current
            .get(&Slot::Main)
            .map_or("", |main| main.text_at(self.version_path()))
    }

    /// The topology's setting, or else the class's.
    pub fn setting(&self, path: &str) -> Value {
        let own = self.topology.at(path);
        if super::fields::is_unset(own) {
            self.class.at(path).clone()
        } else {
            own.clone()
        }
    }
}

impl std::fmt::Display for Group {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.role {
            GroupRole::Infrastructure => f.write_str("infrastructure"),
            GroupRole::ControlPlane => f.write_str("control plane"),
            GroupRole::Deployment => write!(f, "machine deployment {}", self.name),
            GroupRole::Pool => write!(f, "machine pool {}", self.name),
        }
    }
}
