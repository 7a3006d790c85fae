//! The mixin under a real Porter, and beside the real Go mixin.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod authoring;
mod client;
mod cluster_api;
mod go_mixin;
mod image;
mod including;
mod installation;
mod local;
mod running;
