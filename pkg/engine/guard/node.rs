//! As much of a live object as the guard needs. A whole cluster's worth must fit in memory.

use serde_json::Value;

use crate::engine::membership::{self, Retention};
use crate::engine::rules::Rules;
use crate::engine::used_claims::UsedClaims;
use crate::object::claim_names::claim_prefix;
use crate::object::{Crd, Fields, ObjectId, OwnerReference};

#[derive(Clone)]
pub struct OwnerRef {
    pub uid: String,
    pub kind: String,
}

#[derive(Clone)]
pub struct Node {
    pub id: ObjectId,
    /// Empty for an object that is only planned.
    pub uid: String,
    pub owners: Vec<OwnerRef>,
    pub is_terminating: bool,
    pub retention: Retention,
    /// From [`Rules::protection`].
    pub protection: Option<String>,
    /// From [`Rules::is_deleted_first`].
    pub is_cluster: bool,
    /// The ids of the sets that have it, or whose record it is.
    pub sets: Vec<String>,
    /// False for what only inherited a set's label.
    pub was_applied: bool,
    /// The group and kind that a CRD defines.
    pub defines: Option<(String, String)>,
    /// How the claims that a StatefulSet deletes with itself are named, up to their ordinal.
    pub claim_prefixes: Vec<String>,
    /// Whether it is a StatefulSet that deletes claims, with itself or when it is scaled down.
    pub deletes_claims: bool,
    /// The uid of the claim with which a volume is deleted.
    pub reclaimed_with: Option<String>,
    /// The claim of a pod's ephemeral volume, which any restart empties.
    pub is_ephemeral: bool,
    /// The claims that need a Secret's generated values.
    pub used_claims: UsedClaims,
}

impl Node {
    pub fn of(live: &Value, rules: &dyn Rules) -> Self {
        let owners = OwnerReference::all_of(live);
        let is_its_pod = |owner: OwnerReference| {
            (owner.group(), owner.kind) == ("", "Pod")
                && owner.is_controller
                && live.name().starts_with(&format!("{}-", owner.name))
        };
        let deletes_claims = |when: &str| {
            live.is("apps", "StatefulSet")
                && live["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete"
                && !live.items("/spec/volumeClaimTemplates").is_empty()
        };
        let templates = if deletes_claims("whenDeleted") {
            live.items("/spec/volumeClaimTemplates")
        } else {
            &[]
        };
        let is_reclaimed = live.is("", "PersistentVolume")
            && live.text("/spec/persistentVolumeReclaimPolicy") == "Delete";
        let mut sets = membership::sets_of(live);
        sets.extend(live.label(membership::ID).map(Into::into));
        Self {
            id: live.id(),
            uid: live.uid().into(),
            owners: owners
                .clone()
                .map(|it| OwnerRef {
                    uid: it.uid.into(),
                    kind: it.kind.into(),
                })
                .collect(),
            is_terminating: live.is_terminating(),
            retention: Retention::of(live),
            protection: rules.protection(live),
            is_cluster: rules.is_deleted_first(live),
            was_applied: live.label(membership::PART_OF).is_some()
                && membership::was_labelled_by_apply(live),
            sets,
            used_claims: UsedClaims::of(live),
            defines: Crd::of(live).map(|crd| (crd.group().into(), crd.kind().into())),
            claim_prefixes: templates
                .iter()
                .map(|template| claim_prefix(live, template))
                .collect(),
            deletes_claims: deletes_claims("whenDeleted") || deletes_claims("whenScaled"),
            reclaimed_with: is_reclaimed.then(|| live.text("/spec/claimRef/uid").into()),
            is_ephemeral: live.is("", "PersistentVolumeClaim") && owners.clone().any(is_its_pod),
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.id.group == group && self.id.kind == kind
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_claim(&self) -> bool {
        self.is("", "PersistentVolumeClaim")
    }

    /// A Namespace or a CRD.
    pub fn is_holder(&self) -> bool {
        self.is_namespace() || self.defines.is_some()
    }

    /// A workload or a Service.
    pub fn has_generated_dependents(&self) -> bool {
        ["apps", "batch"].contains(&self.id.group.as_str())
            || self.is("", "ReplicationController")
            || self.is("", "Service")
    }

    /// Whether it is more than a manifest can bring back.
    pub fn holds_data(&self) -> bool {
        self.is_holder()
            || self.is("", "PersistentVolume")
            || (self.is_claim() && !self.is_ephemeral)
    }
}
