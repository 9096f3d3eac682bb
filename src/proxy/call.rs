//! One Thrift call, and the client that sent it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::error::{Failure, FailureKind, SqlState};
use crate::spark;
use crate::wire::{self, Handle, Link, Reply, Request, Response, Transport};

#[derive(Clone)]
pub struct Call {
    pub request: Request,
    pub client: Arc<Client>,
}

pub type Outcome = Result<Reply, Failure>;

/// The sender of a call, and the link to Spark that carries their login.
pub struct Client {
    pub link: Link,
    pub transport: Transport,
    pub address: SocketAddr,
    /// The user's name, if the handshake showed it.
    pub user: Option<String>,
    pub gone: CancellationToken,
    /// A session was opened on this connection with [`Request::with_short_polls`].
    pub has_short_polls: AtomicBool,
    /// The client has started a write that keeps running between its calls.
    pub has_written_asynchronously: AtomicBool,
    /// A call has failed because the client's connection to Spark is gone.
    pub has_lost_spark: AtomicBool,
    /// The session that was opened last. When the connection ends, Spark closes this session and no other.
    pub last_session: Mutex<Option<Handle>>,
}

impl Client {
    /// The client counts as gone once the proxy is `stopping`.
    pub fn new(
        stopping: &CancellationToken,
        link: Link,
        transport: Transport,
        address: SocketAddr,
        user: Option<String>,
    ) -> Arc<Self> {
        Arc::new(Self {
            link,
            transport,
            address,
            user,
            gone: stopping.child_token(),
            has_short_polls: false.into(),
            has_written_asynchronously: false.into(),
            has_lost_spark: false.into(),
            last_session: Mutex::default(),
        })
    }
}

impl Call {
    /// Returns as soon as Spark's reply begins.
    pub async fn forward(&self) -> Outcome {
        Ok(self.client.link.send(self.request.bytes()).await?)
    }

    pub fn with(&self, request: Request) -> Self {
        Self { request, client: self.client.clone() }
    }
}

/// Waits for the whole reply, and returns it both as bytes and decoded.
pub async fn read_reply(reply: impl Future<Output = Outcome>) -> Result<(Bytes, Response), Failure> {
    let bytes = reply.await?.whole().await?;
    let response = Response::read(&bytes)?;
    Ok((bytes, response))
}

impl From<wire::Error> for Failure {
    fn from(error: wire::Error) -> Self {
        match error {
            wire::Error::Denied(_) => {
                Self::new(FailureKind::Rejected, SqlState::LoginRefused, format!("{error}."))
            }
            other => spark::Error::from(other).into(),
        }
    }
}
