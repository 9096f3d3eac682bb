//! The ports: accepting connections, their transports, the admin port, and shutting down.

mod accept;
pub mod admin;
mod binary;
mod connection;
mod expiry;
mod http;
mod listener;
mod peer;
mod shutdown;
mod workers;

pub use listener::serve;
pub use shutdown::drain;
pub use workers::Workers;
