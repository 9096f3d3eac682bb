//! Opens connections to the Thrift server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Channel, Error, http, tls};
use crate::config::Address;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Backend(Arc<Shared>);

struct Shared {
    address: Address,
    tls: Mutex<Option<tls::Connector>>,
    pool: http::Pool,
}

impl Backend {
    pub fn new(address: Address, tls: Option<tls::Connector>) -> Self {
        Self(Arc::new(Shared { address, tls: Mutex::new(tls), pool: http::Pool::default() }))
    }

    /// For the connections that are opened from now on.
    pub fn set_tls(&self, tls: Option<tls::Connector>) {
        *self.0.tls.lock() = tls;
    }

    pub(super) fn pool(&self) -> &http::Pool {
        &self.0.pool
    }

    pub async fn connect(&self) -> Result<Channel, Error> {
        let tls = self.0.tls.lock().clone();
        let connected = async {
            let channel = Channel::tcp(TcpStream::connect(self.0.address.as_str()).await?)?;
            match tls {
                Some(tls) => Box::pin(tls.connect(channel)).await,
                None => Ok(channel),
            }
        };
        timeout(CONNECT_TIMEOUT, connected).await?
    }

    /// Whether Spark's port refuses connections. The server is then gone, and its jobs with it.
    pub async fn is_down(&self) -> bool {
        matches!(self.connect().await, Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::ConnectionRefused)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.address.fmt(f)
    }
}
