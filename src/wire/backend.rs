//! Opens connections to the Thrift server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Channel, Credentials, Error, Link, Transport, calls, http, sasl, tls};
use crate::config::{Address, UnixPath};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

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

    /// Learns Spark's transport from its answer to an unframed call. If it hangs up on that, from its
    /// answer to a SASL handshake with an unknown mechanism.
    pub async fn transport(&self) -> Result<Transport, Error> {
        let first = match self.first_answer(calls::ping()).await {
            Err(Error::Closed | Error::Io(_)) => self.first_answer(sasl::unknown_mechanism()).await?,
            answer => answer?,
        };
        match first {
            sasl::BAD | sasl::ERROR => Ok(Transport::Sasl),
            tls::ALERT => Err(Error::NeedsTls),
            first => Transport::of(first).ok_or(Error::Malformed("an unknown transport")),
        }
    }

    async fn first_answer(&self, opening: Bytes) -> Result<u8, Error> {
        let mut spark = self.connect().await?;
        spark.writer.raw(opening).await?;
        timeout(CONNECT_TIMEOUT, spark.reader.peek()).await?
    }

    /// A link with a login of the proxy's own. SASL is tried first, as it is Spark's default.
    pub async fn log_in(&self, credentials: &Credentials, http_path: &UnixPath) -> Result<Link, Error> {
        let mut channel = self.connect().await?;
        match timeout(LOGIN_TIMEOUT, credentials.shake_hands(&mut channel)).await? {
            Ok(()) => Ok(Link::binary(channel)),
            Err(denied @ (Error::Denied(_) | Error::Kerberos(_))) => Err(denied),
            Err(error) => match self.transport().await? {
                Transport::Sasl => Err(error),
                Transport::Bare => Ok(Link::binary(self.connect().await?)),
                Transport::Http => Ok(Link::Http(http::Exchange::log_in(self, http_path, credentials)?)),
            },
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.address.fmt(f)
    }
}
