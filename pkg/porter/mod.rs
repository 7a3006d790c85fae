//! The mixin contract.

mod build;
