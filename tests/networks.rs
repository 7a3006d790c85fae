//! Servers and networks as they are outside a laboratory.

mod api_servers;
mod downloads;
