//! A version of Cluster API's own types, or of the contract that a provider's types follow.

use std::fmt;

/// Ordered oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Contract {
    V1beta1,
    V1beta2,
}

impl Contract {
    pub const ALL: [Self; 2] = [Self::V1beta1, Self::V1beta2];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|contract| contract.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1beta1 => "v1beta1",
            Self::V1beta2 => "v1beta2",
        }
    }

    /// Whether a core provider of this contract works with a provider of that one.
    pub fn accepts(self, provider: Self) -> bool {
        provider <= self
    }
}

impl fmt::Display for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
