//! The writes that `kubectl apply` would make. kubectl works them out against a stand-in for the API server,
//! which knows the live objects and sends no write on.

mod batch;
mod input;
mod loopback;
mod run;
mod schemas;
mod stand_in;

pub use input::{MergeInput, MergeOptions};
