//! Thrift over HTTP: one POST is one call.

mod exchange;
mod pool;
mod server;

pub(super) use exchange::Download;
pub use exchange::Exchange;
use hyper::HeaderMap;
pub(super) use pool::Pool;
pub use server::Server;
pub(super) use server::refuse;

const THRIFT: &str = "application/x-thrift";

/// Headers about one connection or one body. Leaving out `accept-encoding` keeps replies uncompressed.
const NOT_PASSED: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_PASSED {
        headers.remove(name);
    }
    headers
}
