//! What a plan says of managed topologies.

mod extensions;
mod kubelet;
mod live;
mod offline;
mod real_controller;
mod toy_extension;
mod toys;
