//! A desired object whose kind and namespace are settled.

use crate::client::ObjectRef;
use crate::object::{Object, ObjectId};

/// How a kind is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Served,
    /// From a CRD that is about to be applied, or is only planned.
    FromCrd,
    /// An APIService in the batch is to serve its group, or nobody could be asked.
    Guessed,
}

#[derive(Clone)]
pub struct Item {
    pub object: Object,
    pub handle: ObjectRef,
    pub known: Known,
    pub judged_by: Option<ObjectId>,
}
