//! Cluster API providers, on a real API server.

mod catalog;
mod cert_manager;
pub mod fixture;
mod installing;
mod layouts;
mod lenient;
mod offline;
pub mod operator;
pub mod real;
mod removing;
mod upgrading;
