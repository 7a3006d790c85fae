//! How an object stands: whether it is ready, and whether it is what its source says.

use serde::Serialize;
use serde_json::Value;

use super::diff::Diff;
use super::{Fields, ObjectId};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ready,
    /// Its status gives no sign either way.
    Unknown,
    Waiting,
    Failed,
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Drift {
    None,
    /// A run would update it.
    Changed,
    /// A run would create it.
    Missing,
    /// A run would prune it.
    Extra,
}

#[derive(Clone, Debug)]
pub struct ObjectStatus {
    pub api_version: String,
    pub id: ObjectId,
    pub health: Health,
    /// Why it is not ready. **Not masked.**
    pub reason: Option<String>,
    /// Such as its counts and its version.
    pub summary: Option<String>,
    pub drift: Drift,
    /// From what it is to what its source says.
    pub diff: Diff,
    /// Whether the API server confirmed the drift.
    pub verified: bool,
    /// A cluster's control plane and machines, or a provider's controllers.
    pub parts: Vec<Self>,
}

impl Health {
    pub fn is_wanting(self) -> bool {
        self > Self::Unknown
    }
}

impl ObjectStatus {
    /// With no drift. `reason` says why it is not ready.
    pub fn new(live: &Value, health: Health, reason: Option<String>) -> Self {
        Self {
            health,
            reason,
            drift: Drift::None,
            ..Self::missing(live.api_version(), live.id())
        }
    }

    pub fn missing(api_version: &str, id: ObjectId) -> Self {
        Self {
            api_version: api_version.into(),
            id,
            health: Health::Missing,
            reason: None,
            summary: None,
            drift: Drift::Missing,
            diff: Diff::default(),
            verified: true,
            parts: Vec::new(),
        }
    }

    /// What is to be pruned need not be ready.
    pub fn is_wanting(&self) -> bool {
        self.health.is_wanting() && self.drift != Drift::Extra
    }

    /// Takes on another judgement of the same object, if that is worse.
    pub fn worsen(&mut self, health: Health, reason: Option<String>) {
        if health > self.health {
            (self.health, self.reason) = (health, reason);
        }
    }
}
