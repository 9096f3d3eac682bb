//! Watches relayed calls, to learn when sessions open and close and when statements end.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::Either;

use super::inner::{Inner, Pending};
use crate::error::{Failure, FailureKind, SqlState};
use crate::proxy::Proxy;
use crate::proxy::call::{Call, Outcome, read_reply};
use crate::proxy::relay::Relayed;
use crate::proxy::session::ClientSession;
use crate::telemetry::METRICS;
use crate::wire::{Method, OperationState, Reply, Response, Status, Transport};

/// An empty batch is far smaller than this, so a longer reply need not be decoded.
const MAX_EMPTY_BATCH: usize = 64 << 10;

pub fn call<S: Inner>(proxy: &Arc<Proxy>, call: Call, inner: &mut S) -> Either<Pending, S::Future> {
    let request = &call.request;
    if request.method == Method::OpenSession {
        return Either::Left(open_session(proxy.clone(), call, inner.clone()).boxed());
    } else if request.method == Method::CloseSession
        && let Some(session) = request.handle().and_then(|handle| proxy.sessions.get(&handle))
    {
        return Either::Left(close_session(proxy.clone(), session, call, inner.clone()).boxed());
    }
    match request.operation().and_then(|handle| proxy.relayed.by_operation(&handle)) {
        Some(relayed) => Either::Left(follow(proxy.clone(), relayed, call, inner.clone()).boxed()),
        None => Either::Right(inner.call(call)),
    }
}

async fn open_session(proxy: Arc<Proxy>, call: Call, mut inner: impl Inner) -> Outcome {
    let client = &call.client;
    let (reply, response) = match read_reply(inner.call(call.clone())).await {
        Ok(read) => read,
        // Without a handshake, this is where the wrong transport shows.
        Err(failure) if failure.kind == FailureKind::Unavailable && client.transport != Transport::Sasl => {
            let (kind, reason) = Box::pin(proxy.diagnose(client.transport, failure.message)).await;
            METRICS.count_refusal(kind);
            tracing::warn!(peer = %client.address, "refused a session: the proxy {reason}");
            return Err(Failure::new(
                FailureKind::Unavailable,
                SqlState::ConnectionRejected,
                format!("spark-dml-proxy {reason}."),
            ));
        }
        Err(failure) => return Err(failure),
    };
    if let Some(handle) = response.session().filter(|_| response.status() == Status::Success) {
        let columnar = response.is_columnar();
        let seen = proxy.engine.locks().version();
        proxy.sessions.add(ClientSession::new(handle, client, call.request.user(), columnar, seen));
        *client.last_session.lock() = Some(handle);
    }
    Ok(Reply::Whole(reply))
}

/// Closing a session cancels its jobs, so the call first waits for any commit in the session.
async fn close_session(
    proxy: Arc<Proxy>,
    session: Arc<ClientSession>,
    call: Call,
    mut inner: impl Inner,
) -> Outcome {
    call.client.link.check_login().await?;
    session.closing.cancel();
    session.tasks_ended().await;
    call.client.last_session.lock().take_if(|last| *last == session.handle);
    let is_http = call.client.link.is_http();
    let reply = inner.call(call).await;
    // Over HTTP, a session and its statements outlive a call that failed.
    if reply.is_ok() || !is_http {
        proxy.forget_session(&session.handle);
    }
    reply
}

async fn follow(proxy: Arc<Proxy>, relayed: Arc<Relayed>, call: Call, mut inner: impl Inner) -> Outcome {
    let statements = &proxy.relayed;
    relayed.session.touch();
    match call.request.method {
        Method::GetOperationStatus => {
            let (reply, response) = read_reply(inner.call(call)).await?;
            if response.status() == Status::Success {
                if response.operation_state() == OperationState::Finished {
                    relayed.check_hold()?;
                }
                statements.saw(&relayed, response.operation_state());
            }
            Ok(Reply::Whole(reply))
        }
        // After a cancel the hold stays until a poll says how the statement ended.
        Method::CloseOperation => {
            let (reply, response) = read_reply(inner.call(call)).await?;
            if response.status() == Status::Success {
                statements.saw(&relayed, OperationState::Canceled);
            }
            Ok(Reply::Whole(reply))
        }
        Method::FetchResults if !call.request.fetches_log() => {
            let reply = inner.call(call).await?;
            relayed.check_hold()?;
            if let Reply::Whole(bytes) = &reply
                && bytes.len() <= MAX_EMPTY_BATCH
                && Response::read(bytes).is_ok_and(|response| response.is_empty_batch())
            {
                statements.release(&relayed);
            }
            Ok(reply)
        }
        _ => inner.call(call).await,
    }
}
