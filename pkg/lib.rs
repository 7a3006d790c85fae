//! The `kubernetes` mixin for Porter. Imports point down the list in `docs/architecture.md`, never up.

pub mod action;
mod cache;
mod capi;
mod cluster;
pub mod console;
mod engine;
mod http;
mod kubectl;
mod manifest;
mod openapi;
pub mod os;
pub mod porter;
mod secrets;
mod settings;
mod source;
