//! HTTP connections to Spark. Each request carries its own login, so all clients share them.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::wire::{Channel, Error};

/// Spark closes a connection after a minute of silence, and a call sent just then would be lost.
const MAX_IDLE: Duration = Duration::from_secs(15);
const MAX_KEPT: usize = 256;

type Sender = SendRequest<Full<Bytes>>;

#[derive(Default)]
pub struct Pool(Mutex<Vec<(Sender, Instant)>>);

impl Pool {
    /// `connect` is awaited only if no connection is idle.
    pub(super) async fn take(
        &self,
        connect: impl Future<Output = Result<Channel, Error>>,
    ) -> Result<Sender, Error> {
        if let Some(sender) = self.take_idle() {
            return Ok(sender);
        }
        let (mut sender, connection) = handshake(TokioIo::new(connect.await?.into_io())).await?;
        tokio::spawn(connection);
        sender.ready().await?;
        Ok(sender)
    }

    fn take_idle(&self) -> Option<Sender> {
        let mut kept = self.0.lock();
        kept.retain(|(sender, since)| !sender.is_closed() && since.elapsed() < MAX_IDLE);
        let ready = kept.iter().rposition(|(sender, _)| sender.is_ready())?;
        Some(kept.remove(ready).0)
    }

    /// The connection is reused once its reply has been read.
    pub(super) fn give_back(&self, sender: Sender) {
        let mut kept = self.0.lock();
        if kept.len() < MAX_KEPT {
            kept.push((sender, Instant::now()));
        }
    }
}
