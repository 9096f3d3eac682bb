//! One HTTP connection. Each POST is a client of its own, since a session spans connections.

use std::sync::Arc;

use tower::Service;

use super::peer::{ConnectionSlot, Peer};
use crate::error::SqlState;
use crate::proxy::call::{Call, Client};
use crate::proxy::session::ClientSession;
use crate::proxy::{Proxy, layers};
use crate::wire::http::{Exchange, Server};
use crate::wire::{Channel, Error, Handle, Link, Reply, Request, Transport, answers};

pub async fn serve(peer: &Peer, channel: Channel, slot: ConnectionSlot) -> Result<(), Error> {
    let limits = peer.proxy.engine.config().limits.clone();
    let slot = Arc::new(slot);
    let server = Server {
        backend: &peer.proxy.backend,
        max_message: limits.max_message_bytes(),
        header_timeout: limits.handshake_timeout,
    };
    server.serve(channel, |request, exchange| answer(peer, request, exchange, slot.clone())).await
}

async fn answer(peer: &Peer, request: Request, exchange: Arc<Exchange>, slot: Arc<ConnectionSlot>) -> Reply {
    let Peer { proxy, address, .. } = peer;
    let client = Client::new(
        &proxy.stopping,
        Link::Http(exchange.clone()),
        Transport::Http,
        *address,
        exchange.user(),
    );
    if let Some(session) = request.handle().and_then(|handle| session_about(proxy, &handle)) {
        session.touch();
    }
    // If the client hangs up, this future is dropped. The call goes on, and is told that nobody is waiting.
    let header = request.header_only();
    let waiting = client.gone.clone().drop_guard();
    let reply = layers::stack(proxy).call(Call { request, client });
    let outcome = tokio::spawn(async move { (reply.await, slot) }).await;
    waiting.disarm();
    let failed =
        |_| Reply::Whole(answers::error(&header, &SqlState::Internal, "The proxy met an internal error."));
    outcome.map_or_else(failed, |(Ok(reply), _)| reply)
}

/// The session that has this handle, or whose operation has it.
fn session_about(proxy: &Proxy, handle: &Handle) -> Option<Arc<ClientSession>> {
    let of_own = || Some(proxy.sessions.operation(handle)?.session.clone());
    let of_relayed = || Some(proxy.relayed.by_operation(handle)?.session.clone());
    proxy.sessions.get(handle).or_else(of_own).or_else(of_relayed)
}
