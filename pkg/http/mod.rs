//! One client for all downloads.

mod body;
mod client;
mod curves;
mod error;
mod no_proxy;
mod printable;
mod request;
#[cfg(test)]
mod tests;
mod tls;

pub use client::client_builder;
pub use error::{Error, Failure};
pub use printable::printable;
pub use request::Request;
