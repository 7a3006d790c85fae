//! One client for all downloads.

mod client;
mod error;
mod printable;
mod request;
#[cfg(test)]
mod tests;

pub use client::client_builder;
pub use error::{Error, Failure};
pub use printable::printable;
pub use request::Request;
