//! Bytes to calls and back: HiveServer2's Thrift protocol over its transports. Knows no SQL.

pub mod answers;
mod backend;
mod binary_connection;
pub mod calls;
mod codec;
mod columns;
mod credentials;
mod handle;
pub mod http;
#[cfg(feature = "kerberos")]
pub mod kerberos;
mod link;
mod login;
mod principals;
mod reply;
mod request;
mod response;
#[cfg(test)]
mod samples;
mod sasl;
mod scan;
mod stack_trace;
mod stream;
mod tcli;
#[cfg(test)]
mod tests;
pub mod tls;
mod transport;
mod unreadable;

pub use backend::Backend;
pub use credentials::Credentials;
pub use handle::{Handle, OperationHandle};
pub use link::Link;
pub use principals::Principals;
pub use reply::Reply;
pub use request::{Method, Request, SHORT_POLL};
pub use response::{OperationState, Response, Status};
pub use sasl::relay_handshake;
pub use stream::{Channel, Framing, Reader, Writer};
pub use transport::Transport;
pub use unreadable::Unreadable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Http(#[from] hyper::Error),
    #[error("the TLS handshake failed: {0}")]
    Tls(std::io::Error),
    #[error("the connection was closed")]
    Closed,
    #[error("no answer came in time")]
    TimedOut,
    #[error("the data is not HiveServer2's protocol ({0})")]
    Malformed(&'static str),
    #[error("a message is longer than the limit of {0} bytes")]
    TooLong(usize),
    #[error("Spark refused the login: {0}")]
    Denied(String),
    #[error("the Kerberos login failed: {0}")]
    Kerberos(String),
    /// A handshake failed on the client's side, not on Spark's.
    #[error("{0}")]
    ByClient(Box<Error>),
    #[error("the client asks for SASL's auth-int or auth-conf")]
    Wrapped,
    #[error("Spark expects TLS, and backend_tls.enabled is not set")]
    NeedsTls,
}

impl From<tokio::time::error::Elapsed> for Error {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}
