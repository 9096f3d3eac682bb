//! Finds out Spark's transport, and logs the proxy in over it.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::timeout;

use super::backend::CONNECT_TIMEOUT;
use super::{Backend, Credentials, Error, Link, Transport, calls, http, sasl, tls};
use crate::config::UnixPath;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

impl Backend {
    /// Learns Spark's transport from its answer to an unframed call. If Spark hangs up instead, learns it from the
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
