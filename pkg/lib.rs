//! The `kubernetes` mixin for Porter. Imports point down the list in `docs/architecture.md`, never up.

#[cfg(test)]
#[macro_use]
extern crate harness;
#[cfg(test)]
use harness::main;

mod cache;
mod capi;
mod client;
mod engine;
pub mod error;
pub mod event;
mod http;
pub mod kubectl;
mod manifest;
mod object;
mod openapi;
pub mod os;
pub mod porter;
mod retry;

pub mod session;
mod settings;
pub mod shell;
mod source;
#[cfg(test)]
mod testing;
mod transform;
pub mod ui;
mod words;
mod yaml;
