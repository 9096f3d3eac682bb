//! The other end of a client's connection.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::proxy::Proxy;
use crate::telemetry::{ConnectionRefusal, METRICS};
use crate::wire::{Channel, Error, Transport};

pub struct Peer {
    pub proxy: Arc<Proxy>,
    pub address: SocketAddr,
    /// When the handshake must be over.
    pub deadline: Instant,
}

impl Peer {
    pub fn new(proxy: Arc<Proxy>, address: SocketAddr) -> Self {
        let deadline = Instant::now() + proxy.engine.config().limits.handshake_timeout;
        Self { proxy, address, deadline }
    }

    /// `reason` continues a sentence that starts with "the proxy".
    pub async fn refuse(
        &self,
        channel: Channel,
        transport: Transport,
        kind: ConnectionRefusal,
        reason: &str,
    ) -> Result<(), Error> {
        self.note_refusal(kind, reason);
        let message = format!("spark-dml-proxy {reason}.");
        timeout_at(self.deadline, Box::pin(transport.refuse(channel, &message))).await?
    }

    pub fn note_refusal(&self, kind: ConnectionRefusal, reason: &str) {
        METRICS.count_refusal(kind);
        tracing::warn!(peer = %self.address, "refused a connection: the proxy {reason}");
    }
}

/// Counts against `limits.max_connections`.
pub struct ConnectionSlot {
    _permit: OwnedSemaphorePermit,
}

impl ConnectionSlot {
    pub fn take(slots: &Arc<Semaphore>) -> Option<Self> {
        let slot = Self { _permit: slots.clone().try_acquire_owned().ok()? };
        METRICS.connections.inc();
        Some(slot)
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        METRICS.connections.dec();
    }
}
