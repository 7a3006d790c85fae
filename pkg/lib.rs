//! The `kubernetes` mixin for Porter. Imports point down the list in `docs/architecture.md`, never up.

mod cache;
mod capi;
mod client;
mod engine;
pub mod error;
pub mod event;
mod http;
mod kubectl;
mod manifest;
mod object;
mod openapi;
pub mod os;
pub mod porter;
mod retry;
mod secrets;
pub mod session;
mod settings;
#[cfg(test)]
mod testing;
pub mod ui;
mod words;
mod yaml;
