//! Sends calls to Spark under one login: a client's calls, and the calls that the proxy makes for the client.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::binary_connection::BinaryConnection;
use super::http::Exchange;
use super::reply::ReplySource;
use super::{Channel, Error, Reply, Response, calls};

/// Spark answers each of the proxy's own calls within seconds, since its statements are asynchronous.
const OWN_CALL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub enum Link {
    /// Callers are served in the order they came.
    Binary(Arc<Mutex<BinaryConnection>>),
    Http(Arc<Exchange>),
}

impl Link {
    pub fn binary(channel: Channel) -> Self {
        Self::Binary(Arc::new(Mutex::new(BinaryConnection::new(channel))))
    }

    /// Relays a call, and returns as soon as its reply begins.
    pub async fn send(&self, request: Bytes) -> Result<Reply, Error> {
        let source = self.start(|| Some(request)).await?.ok_or(Error::Closed)?;
        Reply::begin(source).await
    }

    /// Makes a call of the proxy's own.
    pub async fn ask(&self, request: Bytes) -> Result<Response, Error> {
        self.ask_when_free(|| Some(request)).await?.ok_or(Error::Closed)
    }

    /// Like [`Self::ask`], but builds the request only once the connection is free. If `request`
    /// then returns `None`, nothing is sent.
    pub async fn ask_when_free(
        &self,
        request: impl FnOnce() -> Option<Bytes>,
    ) -> Result<Option<Response>, Error> {
        let Some(source) = self.start(request).await? else { return Ok(None) };
        let reply = timeout(OWN_CALL_TIMEOUT, async { Reply::begin(source).await?.whole().await }).await;
        if reply.is_err() {
            self.close().await;
        }
        Response::read(&reply??).map(Some)
    }

    async fn start(&self, request: impl FnOnce() -> Option<Bytes>) -> Result<Option<ReplySource>, Error> {
        match self {
            Self::Binary(connection) => {
                let mut connection = connection.clone().lock_owned().await;
                connection.discard_unread_reply().await?;
                let Some(request) = request() else { return Ok(None) };
                connection.write(request).await?;
                Ok(Some(ReplySource::Binary(connection)))
            }
            Self::Http(exchange) => Ok(Box::pin(exchange.post(request)).await?.map(ReplySource::Http)),
        }
    }

    /// Fails unless Spark accepts the login. Over HTTP, which has no handshake, that may take a call.
    pub async fn check_login(&self) -> Result<(), Error> {
        match self {
            Self::Http(exchange) if !exchange.is_accepted() => {
                Box::pin(self.ask(calls::ping())).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Hangs up, which makes Spark close the last session that was opened on a binary connection.
    pub async fn close(&self) {
        if let Self::Binary(connection) = self {
            connection.lock().await.close();
        }
    }

    /// Whether Spark is known to have hung up. Makes no call, and does not wait.
    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Binary(connection) if connection.try_lock().is_ok_and(|mut connection| connection.has_failed()))
    }

    pub fn is_http(&self) -> bool {
        matches!(self, Self::Http(_))
    }

    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Binary(a), Self::Binary(b)) => Arc::ptr_eq(a, b),
            (Self::Http(a), Self::Http(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}
