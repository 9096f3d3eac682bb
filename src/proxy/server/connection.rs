//! A new connection: learns its transport, and hands it on or turns it away with the reason.

use tokio::net::TcpStream;
use tokio::time::timeout_at;

use super::peer::{ConnectionSlot, Peer};
use super::{binary, http};
use crate::telemetry::ConnectionRefusal;
use crate::wire::{Channel, Error, Transport, tls};

/// Without a `slot`, only tells the client that there are too many connections.
pub async fn serve(peer: Peer, stream: TcpStream, slot: Option<ConnectionSlot>) {
    let served = async {
        let Some((channel, transport)) = timeout_at(peer.deadline, Box::pin(greet(&peer, stream))).await??
        else {
            return Ok(());
        };
        match (slot, transport) {
            (None, _) => {
                let reason = "has too many connections (limits.max_connections). Try again later";
                peer.refuse(channel, transport, ConnectionRefusal::Limit, reason).await
            }
            (Some(slot), Transport::Http) => Box::pin(http::serve(&peer, channel, slot)).await,
            (Some(_slot), _) => binary::serve(&peer, channel, transport).await,
        }
    };
    if let Err(reason) = served.await {
        tracing::debug!(peer = %peer.address, %reason, "a connection ended");
    }
}

/// `None` if the client was turned away.
async fn greet(peer: &Peer, stream: TcpStream) -> Result<Option<(Channel, Transport)>, Error> {
    let mut channel = Channel::tcp(stream)?;
    let acceptor = peer.proxy.tls.lock().clone();
    let is_tls = channel.reader.peek().await? == tls::HANDSHAKE;
    if is_tls {
        let Some(acceptor) = &acceptor else {
            peer.note_refusal(
                ConnectionRefusal::Transport,
                "has no tls.certificate, and the client uses TLS",
            );
            tls::decline(channel).await;
            return Ok(None);
        };
        let note =
            |error: &Error| peer.note_refusal(ConnectionRefusal::Transport, &format!("found that {error}"));
        channel = acceptor.accept(channel).await.inspect_err(note)?;
    }
    let Some(transport) = Transport::of(channel.reader.peek().await?) else {
        peer.note_refusal(ConnectionRefusal::Input, "does not know the client's protocol");
        return Ok(None);
    };
    if acceptor.is_some() && !is_tls {
        let reason = "takes only TLS connections (ssl=true)";
        return peer.refuse(channel, transport, ConnectionRefusal::Transport, reason).await.map(|()| None);
    }
    Ok(Some((channel, transport)))
}
