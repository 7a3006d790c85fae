//! Cluster API providers, on a real API server.

mod cert_manager;
mod fixture;
mod installing;
mod layouts;
mod offline;
mod real;
mod removing;
mod upgrading;
