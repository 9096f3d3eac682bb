//! Watches relayed calls, to learn when sessions open and close and when statements end.

use std::sync::Arc;

use bytes::Bytes;

use super::connection::diagnose;
use super::relayed::Relayed;
use super::session::ClientSession;
use super::{Call, Calls, Outcome, Proxy, layer};
use crate::rewrite::{Failure, Kind};
use crate::telemetry::METRICS;
use crate::wire::{Method, OperationState, Reply, Request, Response, Status, Transport};

/// An empty batch is far smaller, so a longer one need not be read.
const MAX_EMPTY_BATCH: usize = 64 << 10;

/// What a call is about.
pub(super) enum Subject {
    NewSession,
    ClosingSession(Arc<ClientSession>),
    Statement(Arc<Relayed>),
}

pub(super) fn claim(proxy: &Proxy, request: &Request) -> Option<Subject> {
    match request.method {
        Method::OpenSession => Some(Subject::NewSession),
        Method::CloseSession => proxy.registry.session(&request.handle()?).map(Subject::ClosingSession),
        _ => proxy.registry.relayed(&request.operation()?).map(Subject::Statement),
    }
}

pub(super) async fn track(proxy: Arc<Proxy>, subject: Subject, call: Call, next: Calls) -> Outcome {
    match subject {
        Subject::NewSession => Box::pin(open_session(&proxy, call, next)).await,
        Subject::ClosingSession(session) => Box::pin(close_session(&proxy, &session, call, next)).await,
        Subject::Statement(relayed) => follow(&proxy, &relayed, call, next).await,
    }
}

/// Passes the call on, and reads the reply as well as returning it.
pub(super) async fn pass_and_read(next: &Calls, call: Call) -> Result<(Bytes, Response), Failure> {
    let bytes = layer::pass(next, call).await?.whole().await?;
    let response = Response::read(&bytes)?;
    Ok((bytes, response))
}

async fn open_session(proxy: &Proxy, call: Call, next: Calls) -> Outcome {
    let client = &call.client;
    let (reply, response) = match pass_and_read(&next, call.clone()).await {
        Ok(read) => read,
        // Without a handshake, this is where the wrong transport shows.
        Err(failure) if failure.kind == Kind::Unavailable && client.transport != Transport::Sasl => {
            let (kind, reason) = Box::pin(diagnose(proxy, client.transport, failure.message)).await;
            METRICS.count_refusal(kind);
            tracing::warn!(peer = %client.address, "refused a session: the proxy {reason}");
            return Err(Failure::new(Kind::Unavailable, "08004", format!("spark-dml-proxy {reason}.")));
        }
        Err(failure) => return Err(failure),
    };
    if let Some(handle) = response.session().filter(|_| response.status() == Status::Success) {
        let (columnar, seen) = (response.is_columnar(), proxy.engine.locks().version());
        proxy.registry.open_session(ClientSession::new(handle, client, call.request.user(), columnar, seen));
        *client.last_session.lock() = Some(handle);
    }
    Ok(Reply::Whole(reply))
}

/// Closing a session cancels its jobs, so it waits for a commit in it.
async fn close_session(proxy: &Proxy, session: &ClientSession, call: Call, next: Calls) -> Outcome {
    call.client.link.vouch().await?;
    session.closing.cancel();
    session.tasks_ended().await;
    call.client.last_session.lock().take_if(|last| *last == session.handle);
    let is_http = call.client.link.is_http();
    let reply = layer::pass(&next, call).await;
    // Over HTTP, a session and its statements outlive a call that failed.
    if reply.is_ok() || !is_http {
        proxy.registry.close_session(&session.handle);
    }
    reply
}

async fn follow(proxy: &Proxy, relayed: &Arc<Relayed>, call: Call, next: Calls) -> Outcome {
    let registry = &proxy.registry;
    match call.request.method {
        Method::GetOperationStatus => {
            let (reply, response) = pass_and_read(&next, call).await?;
            if response.status() == Status::Success {
                if response.operation_state() == OperationState::Finished {
                    relayed.check_hold()?;
                }
                relayed.saw(registry, response.operation_state());
            }
            Ok(Reply::Whole(reply))
        }
        // After a cancel the hold stays until a poll says how the statement ended.
        Method::CloseOperation => {
            let (reply, response) = pass_and_read(&next, call).await?;
            if response.status() == Status::Success {
                relayed.saw(registry, OperationState::Canceled);
            }
            Ok(Reply::Whole(reply))
        }
        Method::FetchResults if !call.request.fetches_log() => {
            let reply = layer::pass(&next, call).await?;
            relayed.check_hold()?;
            if let Reply::Whole(bytes) = &reply
                && bytes.len() <= MAX_EMPTY_BATCH
                && Response::read(bytes).is_ok_and(|response| response.is_empty_batch())
            {
                registry.release(relayed);
            }
            Ok(reply)
        }
        _ => layer::pass(&next, call).await,
    }
}
