//! Keeps the calls on a binary connection to Spark short, without a client's noticing.
//!
//! Spark learns that a connection has closed only between two calls, and then cancels its session's jobs.
//! A write whose proxy has died must not run on for long, since the next proxy knows nothing of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::tracking::pass_and_read;
use super::{Call, Calls, Outcome, Proxy, layer};
use crate::wire::{Method, OperationState, Reply, Request, SHORT_POLL, Status};

/// How long Spark holds a poll by default. Clients count on it: dbt sleeps for seconds after each.
const LONG_POLL: Duration = Duration::from_secs(5);

pub(super) fn claim(_: &Proxy, request: &Request) -> Option<Method> {
    Some(request.method).filter(|method| matches!(method, Method::OpenSession | Method::GetOperationStatus))
}

pub(super) async fn handle(_: Arc<Proxy>, method: Method, call: Call, next: Calls) -> Outcome {
    match method {
        Method::OpenSession => Box::pin(open_session(call, next)).await,
        _ if call.client.has_short_polls.load(Ordering::Relaxed) => long_poll(call, next).await,
        _ => layer::pass(&next, call).await,
    }
}

async fn open_session(call: Call, next: Calls) -> Outcome {
    if let Some(request) = call.request.with_short_polls().filter(|_| !call.client.link.is_http()) {
        let (reply, response) = pass_and_read(&next, Call { request, client: call.client.clone() }).await?;
        match response.status() {
            Status::Success => call.client.has_short_polls.store(true, Ordering::Relaxed),
            // A server can forbid settings.
            Status::Error { message, .. } if message.contains("long.polling") => {
                return layer::pass(&next, call).await;
            }
            Status::Error { .. } => {}
        }
        return Ok(Reply::Whole(reply));
    }
    layer::pass(&next, call).await
}

/// Answers when the operation has ended, or when Spark's default would have.
async fn long_poll(call: Call, next: Calls) -> Outcome {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        let (reply, response) = pass_and_read(&next, call.clone()).await?;
        let was_cut_short =
            response.operation_state() == OperationState::Running && asked.elapsed() >= SHORT_POLL;
        if !was_cut_short || started.elapsed() >= LONG_POLL || call.client.gone.is_cancelled() {
            return Ok(Reply::Whole(reply));
        }
    }
}
