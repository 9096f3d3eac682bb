//! Clients' sessions, their transactions, and the operations that have a handle of the proxy's own.

mod audit;
mod client_session;
mod operation;
mod order;
mod registry;
mod transaction;

pub use audit::AuditSubject;
pub use client_session::{CachedListings, ClientSession, SessionTransaction};
pub use operation::{Operation, OperationStatus};
pub use order::SessionLock;
pub use registry::Sessions;
