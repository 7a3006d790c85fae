//! What it takes, besides its variables, to write a cluster's entry of `clusters` again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::capi::provider::Release;
use crate::capi::stored::{RecordSlot, StoredRecord, VersionMark};
use crate::capi::template::TemplateSource;
use crate::capi::variables::Values;
use crate::object::secrets;

pub(super) const ENTRY_RECORD: StoredRecord<EntryRecord> = StoredRecord::new(
    RecordSlot::Annotation("kubernetes.porter.sh/entry"),
    VersionMark::FirstField("format"),
    1,
);

/// With neither a flavor nor a template, it is not known what the cluster was made from.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EntryRecord {
    pub provider: Option<String>,
    /// Empty for the default template.
    pub flavor: Option<String>,
    pub template: Option<String>,
    /// The variables whose values are secret, which their names do not always tell.
    pub masked: BTreeSet<String>,
}

impl EntryRecord {
    pub fn knows_template(&self) -> bool {
        self.flavor.is_some() || self.template.is_some()
    }

    pub(super) fn note_template(&mut self, source: &TemplateSource, release: Option<&Release>) {
        (self.provider, self.flavor, self.template) = (None, None, None);
        match source {
            TemplateSource::Flavor(flavor) => {
                self.provider = release.map(|release| release.provider.label.to_string());
                self.flavor = Some(flavor.clone().unwrap_or_default());
            }
            // A URL with an account or a query may hold credentials.
            TemplateSource::Location(place) if place.contains(['@', '?']) => {}
            TemplateSource::Location(place) => self.template = Some(place.clone()),
            TemplateSource::ConfigMap { name, key } => {
                self.template = Some(format!("configmap/{name}/{key}"));
            }
        }
    }

    /// Call it after rendering, which finds the values that go into Secrets.
    pub(super) fn note_secrets(&mut self, variables: &Values) {
        for (name, value) in variables {
            if secrets::mask(value) != *value {
                self.masked.insert(name.clone());
            }
        }
    }
}
