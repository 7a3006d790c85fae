//! `record`: the note that the Go mixin's `kubectl apply --record` leaves. A change to its wording would count as a
//! change to every object.

use std::path::Path;

use super::stage::{Provenance, Transform, Transformed};
use crate::object::FieldsMut;

#[derive(Clone)]
pub struct ChangeCause {
    /// The step's `manifests`. A file is named by its folder if that is among them.
    pub entries: Vec<String>,
    /// What follows the file's name in the command.
    pub flags: String,
}

impl Transform for ChangeCause {
    fn apply(&self, all: &mut Transformed) {
        if all.provenance != Provenance::Manifests {
            return;
        }
        for object in &mut all.objects {
            let file = &*object.origin.source;
            let folder = self
                .entries
                .iter()
                .find(|entry| Path::new(file).parent() == Some(entry.as_ref()));
            let command = format!(
                "kubectl apply --filename={}{}",
                folder.map_or(file, String::as_str),
                self.flags
            );
            object
                .value
                .set_annotation("kubernetes.io/change-cause", &command);
        }
    }
}
