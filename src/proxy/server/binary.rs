//! One binary connection: its handshake, its calls, and what must still happen when it ends.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::io::copy_bidirectional;
use tokio::time::timeout_at;
use tower::Service;

use super::peer::Peer;
use crate::proxy::call::{Call, Client};
use crate::proxy::{Proxy, layers};
use crate::telemetry::{ConnectionRefusal, METRICS};
use crate::wire::{self, Channel, Error, Link, Transport, Unreadable, calls};

const WRAPPED: &str = "can neither read nor lock statements under SASL's auth-int or auth-conf. \
                       Use qop=auth with TLS, or set blind_tunnel";

pub async fn serve(peer: &Peer, channel: Channel, transport: Transport) -> Result<(), Error> {
    let Some((mut channel, client)) = Box::pin(open(peer, channel, transport)).await? else {
        return Ok(());
    };
    let ending = answer_calls(peer, &mut channel, &client).await;
    let farewell = async {
        if let Some(reply) = ending.answer() {
            peer.note_refusal(ConnectionRefusal::Input, &format!("found that {}", ending.error));
            if channel.writer.message(reply).await.is_ok() {
                return channel.linger().await;
            }
        }
        drop(channel);
    };
    Box::pin(async { tokio::join!(farewell, close(&peer.proxy, &client)) }).await;
    Err(ending.error)
}

/// `None` if the connection is over: it was refused, or was a tunnel.
async fn open(
    peer: &Peer,
    mut channel: Channel,
    transport: Transport,
) -> Result<Option<(Channel, Arc<Client>)>, Error> {
    let Peer { proxy, address, deadline } = peer;
    let may_tunnel = proxy.engine.config().blind_tunnel;
    let mut spark = match proxy.backend.connect().await {
        Ok(spark) => spark,
        Err(error) => {
            proxy.engine.spark_went_away();
            let reason = format!("cannot reach Spark at {}: {error}", proxy.backend);
            return peer.refuse(channel, transport, ConnectionRefusal::Backend, &reason).await.map(|()| None);
        }
    };
    let mut user = None;
    if transport == Transport::Sasl {
        let shown =
            match timeout_at(*deadline, wire::relay_handshake(&mut channel, &mut spark, may_tunnel)).await? {
                Ok(shown) => shown,
                Err(error) => return turn_away(peer, channel, error).await.map(|()| None),
            };
        // Older kinds of Kerberos token do not show whether frames are signed or encrypted. The first frame does.
        if shown.wrapped || (shown.user.is_none() && channel.reader.is_wrapped().await?) {
            if may_tunnel {
                tracing::warn!(peer = %address, "a blind tunnel: this client's statements take no locks and are not emulated");
                copy_bidirectional(&mut channel.into_io(), &mut spark.into_io()).await?;
            } else {
                peer.note_refusal(ConnectionRefusal::Wrapped, WRAPPED);
            }
            return Ok(None);
        }
        user = shown.user;
    }
    Ok(Some((channel, Client::new(&proxy.stopping, Link::binary(spark), transport, *address, user))))
}

async fn turn_away(peer: &Peer, channel: Channel, error: Error) -> Result<(), Error> {
    let (kind, reason) = match error {
        // Spark's refusal has already been relayed to the client.
        Error::Denied(_) => {
            METRICS.count_refusal(ConnectionRefusal::Login);
            channel.linger().await;
            return Err(error);
        }
        Error::ByClient(cause) => (ConnectionRefusal::Input, format!("found that {cause}")),
        Error::Wrapped => (ConnectionRefusal::Wrapped, WRAPPED.into()),
        error => peer.proxy.diagnose(Transport::Sasl, error.to_string()).await,
    };
    peer.refuse(channel, Transport::Sasl, kind, &reason).await
}

/// Answers calls until the connection ends, and returns why it ended.
async fn answer_calls(peer: &Peer, channel: &mut Channel, client: &Arc<Client>) -> Box<Unreadable> {
    let limit = peer.proxy.engine.config().limits.max_message_bytes();
    let mut stack = layers::stack(&peer.proxy);
    // Without SASL there is no handshake, so the handshake's deadline applies to the first call.
    let mut deadline = Some(peer.deadline).filter(|_| client.transport == Transport::Bare);
    loop {
        let read = channel.reader.request(limit);
        let request = match deadline.take() {
            Some(deadline) => {
                timeout_at(deadline, read).await.unwrap_or_else(|_| Err(Error::TimedOut.into()))
            }
            None => read.await,
        };
        let call = match request {
            Ok(request) => Call { request, client: client.clone() },
            Err(unreadable) => return unreadable,
        };
        let mut answer = pin!(stack.call(call));
        // A call is never abandoned: it may be a commit. It is only told that nobody is waiting.
        let Ok(reply) = tokio::select! {
            biased;
            reply = &mut answer => reply,
            () = channel.reader.hangup() => {
                client.gone.cancel();
                answer.await
            }
        };
        if let Err(error) = reply.forward(&mut channel.writer).await {
            return error.into();
        }
        // Hang up: no later call could work either, and a client's pool reuses a connection for as long as it is open.
        if client.has_lost_spark.load(Ordering::Relaxed) {
            return Error::Closed.into();
        }
    }
}

/// Spark cancels a session's jobs when its connection drops, so the proxy hangs up only after every commit has ended.
async fn close(proxy: &Proxy, client: &Client) {
    client.gone.cancel();
    let sessions = proxy.sessions.on(&client.link);
    for session in &sessions {
        session.tasks_ended().await;
    }
    let last = client.last_session.lock().take();
    if let Some(last) = last {
        let _ = client.link.ask(calls::close_session(&last)).await;
        proxy.forget_session(&last);
    }
    // Spark keeps the other sessions open, and their statements keep their holds while they run.
    for relayed in proxy.relayed.all_where(|relayed| relayed.link.is(&client.link)) {
        proxy.relayed.outlast(&relayed).await;
    }
    proxy.sessions.forget_connection(&client.link, |session| proxy.relayed.count_in(session) > 0);
    client.link.close().await;
}
