//! The integration tests: one binary, a file per topic.
#![allow(dead_code, unused_imports)]

mod fitting;
mod image;
mod manifests;
mod support;
mod topology;
