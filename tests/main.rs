//! The integration tests: one binary, a file per topic.

#[macro_use]
extern crate harness;
use harness::main;

mod accidents;
mod applying;
mod bundles;
mod clusters;
mod connection;
mod day_two;
mod deleting;
mod docs;
mod engine;
mod faults;
mod fitting;
mod image;
mod include;
mod layering;
mod manifests;
mod masking;
mod merging;
mod networks;
mod old_servers;
mod output;
mod outputs;
mod ownership;
mod pivot;
mod planning;
mod porter;
mod providers;
mod pruning;
mod readiness;
mod release;
mod relocating;
mod self_managed;
mod shell;
mod skipping;
mod status;
mod steps;
mod stored;
mod support;
mod topology;
