//! Cluster API providers, on a real API server.

mod cert_manager;
pub mod fixture;
mod installing;
mod layouts;
mod offline;
pub mod real;
mod removing;
mod upgrading;
