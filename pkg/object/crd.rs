//! What a CustomResourceDefinition defines.

use serde_json::Value;

use super::Fields;

#[derive(Clone, Copy)]
pub struct Crd<'a>(&'a Value);

#[derive(Clone, Copy)]
pub struct CrdVersion<'a> {
    pub name: &'a str,
    pub is_served: bool,
    pub is_storage: bool,
    /// Whether the status is a subresource.
    pub has_status: bool,
    pub schema: Option<&'a Value>,
}

impl<'a> Crd<'a> {
    /// `None` for an object of any other kind.
    pub fn of(object: &'a Value) -> Option<Self> {
        object.is_crd().then_some(Self(object))
    }

    /// For an object that is known to be one.
    pub fn new(crd: &'a Value) -> Self {
        Self(crd)
    }

    pub fn group(self) -> &'a str {
        self.0.text("/spec/group")
    }

    pub fn kind(self) -> &'a str {
        self.0.text("/spec/names/kind")
    }

    pub fn group_kind(self) -> (&'a str, &'a str) {
        (self.group(), self.kind())
    }

    pub fn plural(self) -> &'a str {
        self.0.text("/spec/names/plural")
    }

    pub fn singular(self) -> &'a str {
        self.0.text("/spec/names/singular")
    }

    pub fn short_names(self) -> impl Iterator<Item = &'a str> {
        self.0
            .items("/spec/names/shortNames")
            .iter()
            .filter_map(Value::as_str)
    }

    pub fn is_namespaced(self) -> bool {
        self.0["spec"]["scope"] != "Cluster"
    }

    pub fn versions(self) -> impl Iterator<Item = CrdVersion<'a>> {
        self.0
            .items("/spec/versions")
            .iter()
            .map(|version| CrdVersion {
                name: version.text("/name"),
                is_served: version["served"] == true,
                is_storage: version["storage"] == true,
                has_status: version["subresources"]["status"].is_object(),
                schema: version["schema"].get("openAPIV3Schema"),
            })
    }

    pub fn version(self, name: &str) -> Option<CrdVersion<'a>> {
        self.versions().find(|version| version.name == name)
    }

    /// The versions in which objects may be stored.
    pub fn stored_versions(self) -> impl Iterator<Item = &'a str> {
        self.0
            .items("/status/storedVersions")
            .iter()
            .filter_map(Value::as_str)
    }

    /// The reference to the Service of its conversion webhook.
    pub fn conversion_service(self) -> Option<&'a Value> {
        self.0
            .pointer("/spec/conversion/webhook/clientConfig/service")
    }
}
