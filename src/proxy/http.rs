//! One HTTP connection. Each POST is a client of its own, since a session spans connections.

use std::sync::Arc;

use super::connection::Connection;
use super::listener::Place;
use super::{Call, Client};
use crate::wire::http::{Exchange, Server};
use crate::wire::{Channel, Error, Link, Reply, Request, Transport, answers};

pub(super) async fn serve(connection: &Connection, channel: Channel, place: Place) -> Result<(), Error> {
    let (limits, place) = (connection.proxy.engine.config().limits.clone(), Arc::new(place));
    let server = Server {
        backend: &connection.proxy.backend,
        max_message: limits.max_message_bytes(),
        header_timeout: limits.handshake_timeout,
    };
    server.serve(channel, |request, exchange| answer(connection, request, exchange, place.clone())).await
}

async fn answer(
    connection: &Connection,
    request: Request,
    exchange: Arc<Exchange>,
    place: Arc<Place>,
) -> Reply {
    let Connection { proxy, calls, peer, .. } = connection;
    let client = Client::new(proxy, Link::Http(exchange.clone()), Transport::Http, *peer, exchange.user());
    if let Some(session) = request.handle().and_then(|handle| proxy.registry.session_about(&handle)) {
        session.touch();
    }
    // If the client hangs up, this future is dropped. The call goes on, and is told that nobody is waiting.
    let (header, waiting) = (request.header_only(), client.gone.clone().drop_guard());
    let (proxy, calls, call) = (proxy.clone(), calls.clone(), Call { request, client });
    let outcome = tokio::spawn(async move { (super::answer(&proxy, &calls, call).await, place) }).await;
    waiting.disarm();
    let failed = |_| Reply::Whole(answers::error(&header, "XX000", "The proxy met an internal error."));
    outcome.map_or_else(failed, |(reply, _)| reply)
}
