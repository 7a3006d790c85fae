//! What one transform is.

use anyhow::Result;

use crate::object::Object;

/// Which part of a step objects come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    Manifests,
    Providers,
    Clusters,
}

pub struct Transformed {
    pub provenance: Provenance,
    pub objects: Vec<Object>,
    /// Neither applied nor pruned.
    pub unselected: Vec<Object>,
}

pub trait Transform {
    fn apply(&self, all: &mut Transformed);

    /// Tells what shows only once all of a step's objects have passed. Nothing has been written by then.
    fn conclude(&self) -> Result<()> {
        Ok(())
    }
}
