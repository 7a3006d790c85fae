//! The objects that own an object.

use serde_json::Value;

use super::{Fields, group_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnerReference<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
    pub is_controller: bool,
}

impl<'a> OwnerReference<'a> {
    pub fn all_of(object: &'a Value) -> impl ExactSizeIterator<Item = Self> + Clone {
        object
            .items("/metadata/ownerReferences")
            .iter()
            .map(Self::read)
    }

    pub fn is_owned(object: &Value) -> bool {
        OwnerReference::all_of(object).len() > 0
    }

    pub fn is_controlled(object: &Value) -> bool {
        OwnerReference::all_of(object).any(|owner| owner.is_controller)
    }

    fn read(entry: &'a Value) -> Self {
        let text = |field| entry[field].as_str().unwrap_or_default();
        Self {
            api_version: text("apiVersion"),
            kind: text("kind"),
            name: text("name"),
            uid: text("uid"),
            is_controller: entry["controller"] == true,
        }
    }

    pub fn group(&self) -> &'a str {
        group_of(self.api_version)
    }
}
