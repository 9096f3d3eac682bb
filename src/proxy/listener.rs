//! Accepts connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::{Lanes, Proxy, expiry, stack};
use crate::telemetry::{METRICS, Refusal};

/// An error such as "too many open files" would otherwise spin the loop.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// Past the limit, this many connections at a time are told why. Any more are just closed.
const MAX_EXPLAINED: usize = 64;
const EXPLAINING_TIME: Duration = Duration::from_secs(5);

/// Accepts clients until the proxy is stopping.
pub async fn serve(proxy: &Arc<Proxy>, listener: TcpListener, lanes: &Lanes) {
    let serving = async { tokio::join!(accept(proxy, listener, lanes), expiry::run(proxy)) };
    proxy.stopping.run_until_cancelled(serving).await;
}

/// The next connection.
pub(super) async fn next(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!(%error, "could not accept a connection"),
        }
        sleep(ACCEPT_RETRY).await;
    }
}

/// Counts against `limits.max_connections`.
pub(super) struct Place {
    _permit: OwnedSemaphorePermit,
}

impl Drop for Place {
    fn drop(&mut self) {
        METRICS.connections.dec();
    }
}

async fn accept(proxy: &Arc<Proxy>, listener: TcpListener, lanes: &Lanes) {
    let (calls, most) = (stack(proxy), proxy.engine.config().limits.max_connections.get());
    let [room, porch] =
        [most, MAX_EXPLAINED].map(|size| Arc::new(Semaphore::new(size.min(Semaphore::MAX_PERMITS))));
    loop {
        let (stream, peer) = next(&listener).await;
        METRICS.connections_total.inc();
        let connection = Connection::new(proxy.clone(), calls.clone(), peer);
        if let Ok(permit) = room.clone().try_acquire_owned() {
            METRICS.connections.inc();
            let place = Some(Place { _permit: permit });
            if let Err(error) = lanes.assign(stream, |stream| connection.serve(stream, place)) {
                tracing::warn!(%error, "could not accept a connection");
            }
        } else if let Ok(permit) = porch.clone().try_acquire_owned() {
            tokio::spawn(
                async move { (timeout(EXPLAINING_TIME, connection.serve(stream, None)).await, permit) },
            );
        } else {
            METRICS.count_refusal(Refusal::Limit);
        }
    }
}
