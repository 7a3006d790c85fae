//! Their names, and what their values mean.

use serde_json::Value;

use crate::object::Fields;

pub const KEEP: &str = "kubernetes.porter.sh/keep";
pub const PRUNABLE: &str = "kubernetes.porter.sh/prunable";
pub const UPDATE: &str = "kubernetes.porter.sh/update";
pub const GENERATE: &str = "kubernetes.porter.sh/generate";
pub const HELM_POLICY: &str = "helm.sh/resource-policy";

/// What an apply does to an object that exists, other than merging into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdatePolicy {
    CreateOnly,
    Replace,
    Rerun,
}

impl UpdatePolicy {
    pub(super) const WORDS: [(&str, Self); 3] = [
        ("create-only", Self::CreateOnly),
        ("replace", Self::Replace),
        ("rerun", Self::Rerun),
    ];

    pub fn of(object: &Value) -> Option<Self> {
        let (_, policy) = Self::WORDS
            .into_iter()
            .find(|(word, _)| says(object, UPDATE, word))?;
        Some(policy)
    }

    pub fn is_of(self, object: &Value) -> bool {
        Self::of(object) == Some(self)
    }
}

pub fn says(object: &Value, key: &str, word: &str) -> bool {
    object
        .annotation(key)
        .is_some_and(|value| value.trim().eq_ignore_ascii_case(word))
}

/// The keys that `generate` names.
pub fn keys_to_generate(object: &Value) -> impl Iterator<Item = &str> {
    let list = object.annotation(GENERATE).unwrap_or_default();
    list.split(',').map(str::trim).filter(|key| !key.is_empty())
}
