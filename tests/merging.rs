//! An object ends as its manifest says, and others' fields stay.
