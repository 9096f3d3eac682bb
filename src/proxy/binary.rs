//! One binary connection: its handshake, its calls, and what must still happen when it ends.

use std::pin::pin;
use std::sync::Arc;

use tokio::io::copy_bidirectional;
use tokio::time::timeout_at;

use super::connection::{Connection, diagnose};
use super::{Call, Client, Proxy};
use crate::telemetry::{METRICS, Refusal};
use crate::wire::{self, Channel, Error, Link, Transport, Unreadable, calls};

const WRAPPED: &str = "can neither read nor lock statements under SASL's auth-int or auth-conf. \
                       Use qop=auth with TLS, or set blind_tunnel";

pub(super) async fn serve(
    connection: &Connection,
    channel: Channel,
    transport: Transport,
) -> Result<(), Error> {
    let Some((mut channel, client)) = Box::pin(open(connection, channel, transport)).await? else {
        return Ok(());
    };
    let ending = answer_calls(connection, &mut channel, &client).await;
    let farewell = async {
        if let Some(reply) = ending.answer() {
            connection.note_refusal(Refusal::Input, &format!("found that {}", ending.error));
            if channel.writer.message(reply).await.is_ok() {
                return channel.linger().await;
            }
        }
        drop(channel);
    };
    Box::pin(async { tokio::join!(farewell, close(&connection.proxy, &client)) }).await;
    Err(ending.error)
}

/// `None` if the connection is over: it was refused, or was a tunnel.
async fn open(
    connection: &Connection,
    mut channel: Channel,
    transport: Transport,
) -> Result<Option<(Channel, Arc<Client>)>, Error> {
    let Connection { proxy, peer, deadline, .. } = connection;
    let may_tunnel = proxy.engine.config().blind_tunnel;
    let mut spark = match proxy.backend.connect().await {
        Ok(spark) => spark,
        Err(error) => {
            proxy.engine.spark_went_away();
            let reason = format!("cannot reach Spark at {}: {error}", proxy.backend);
            return connection.refuse(channel, transport, Refusal::Backend, &reason).await.map(|()| None);
        }
    };
    let mut user = None;
    if transport == Transport::Sasl {
        let shown =
            match timeout_at(*deadline, wire::relay_handshake(&mut channel, &mut spark, may_tunnel)).await? {
                Ok(shown) => shown,
                Err(error) => return turn_away(connection, channel, error).await.map(|()| None),
            };
        // Older kinds of Kerberos token do not show the choice. The first frame does.
        if shown.wrapped || (shown.user.is_none() && channel.reader.is_wrapped().await?) {
            if may_tunnel {
                tracing::warn!(%peer, "a blind tunnel: this client's statements take no locks and are not emulated");
                copy_bidirectional(&mut channel.into_io(), &mut spark.into_io()).await?;
            } else {
                connection.note_refusal(Refusal::Wrapped, WRAPPED);
            }
            return Ok(None);
        }
        user = shown.user;
    }
    Ok(Some((channel, Client::new(proxy, Link::binary(spark), transport, *peer, user))))
}

async fn turn_away(connection: &Connection, channel: Channel, error: Error) -> Result<(), Error> {
    let (kind, reason) = match error {
        // The client has Spark's own words.
        Error::Denied(_) => {
            METRICS.count_refusal(Refusal::Login);
            channel.linger().await;
            return Err(error);
        }
        Error::ByClient(cause) => (Refusal::Input, format!("found that {cause}")),
        Error::Wrapped => (Refusal::Wrapped, WRAPPED.into()),
        error => diagnose(&connection.proxy, Transport::Sasl, error.to_string()).await,
    };
    connection.refuse(channel, Transport::Sasl, kind, &reason).await
}

/// Returns why there are no more.
async fn answer_calls(
    connection: &Connection,
    channel: &mut Channel,
    client: &Arc<Client>,
) -> Box<Unreadable> {
    let limit = connection.proxy.engine.config().limits.max_message_bytes();
    // Without SASL, the first call stands for the handshake.
    let mut deadline = Some(connection.deadline).filter(|_| client.transport == Transport::Bare);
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
        let mut answer = pin!(super::answer(&connection.proxy, &connection.calls, call));
        // A call is never abandoned: it may be a commit. It is only told that nobody is waiting.
        let reply = tokio::select! {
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
    }
}

/// Spark cancels a session's jobs when its connection drops, so that must wait for every commit.
async fn close(proxy: &Proxy, client: &Client) {
    client.gone.cancel();
    let sessions = proxy.registry.sessions_on(&client.link);
    for session in &sessions {
        session.tasks_ended().await;
    }
    let last = client.last_session.lock().take();
    if let Some(last) = last {
        let _ = client.link.ask(calls::close_session(&last)).await;
        proxy.registry.close_session(&last);
    }
    // Spark keeps the other sessions open, and their statements keep their holds while they run.
    for relayed in proxy.registry.relayed_where(|relayed| relayed.link.is(&client.link)) {
        relayed.outlast(&proxy.registry).await;
    }
    proxy.registry.forget(&client.link);
    client.link.close().await;
}
