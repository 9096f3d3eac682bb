//! Takes connections from a port.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

/// Without this pause, an error such as "too many open files" would spin the loop.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub async fn next(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!(%error, "could not accept a connection"),
        }
        sleep(ACCEPT_RETRY).await;
    }
}
