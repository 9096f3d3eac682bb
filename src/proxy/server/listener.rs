//! Accepts clients, up to `limits.max_connections`.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::peer::{ConnectionSlot, Peer};
use super::{Workers, accept, connection, expiry};
use crate::proxy::Proxy;
use crate::telemetry::{ConnectionRefusal, METRICS};

/// Past the limit, this many connections at a time are told why. Any more are just closed.
const MAX_EXPLAINED: usize = 64;
const EXPLAINING_TIME: Duration = Duration::from_secs(5);

/// Accepts clients until the proxy is stopping.
pub async fn serve(proxy: &Arc<Proxy>, listener: TcpListener, workers: &Workers) {
    let serving = async { tokio::join!(accept_all(proxy, listener, workers), expiry::run(proxy)) };
    proxy.stopping.run_until_cancelled(serving).await;
}

async fn accept_all(proxy: &Arc<Proxy>, listener: TcpListener, workers: &Workers) {
    let most = proxy.engine.config().limits.max_connections.get();
    let [slots, refusals] =
        [most, MAX_EXPLAINED].map(|size| Arc::new(Semaphore::new(size.min(Semaphore::MAX_PERMITS))));
    loop {
        let (stream, address) = accept::next(&listener).await;
        METRICS.connections_total.inc();
        let peer = Peer::new(proxy.clone(), address);
        if let Some(slot) = ConnectionSlot::take(&slots) {
            if let Err(error) = workers.assign(stream, |stream| connection::serve(peer, stream, Some(slot))) {
                tracing::warn!(%error, "could not accept a connection");
            }
        } else if let Ok(permit) = refusals.clone().try_acquire_owned() {
            tokio::spawn(async move {
                (timeout(EXPLAINING_TIME, connection::serve(peer, stream, None)).await, permit)
            });
        } else {
            METRICS.count_refusal(ConnectionRefusal::Limit);
        }
    }
}
