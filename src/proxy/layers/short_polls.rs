//! Keeps the calls on a binary connection to Spark short, in a way that clients do not notice.
//!
//! Spark learns that a connection has closed only between two calls, and then cancels its session's jobs.
//! A write whose proxy has died must not run on for long, since the next proxy knows nothing of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::time::Instant;

use super::inner::{Inner, Pending};
use crate::proxy::Proxy;
use crate::proxy::call::{Call, Outcome, read_reply};
use crate::wire::{Method, OperationState, Reply, SHORT_POLL, Status};

/// How long Spark holds a poll by default. Clients count on it: dbt sleeps for seconds after each.
const LONG_POLL: Duration = Duration::from_secs(5);

pub fn call<S: Inner>(_: &Arc<Proxy>, call: Call, inner: &mut S) -> Either<Pending, S::Future> {
    match call.request.method {
        Method::OpenSession => Either::Left(open_session(call, inner.clone()).boxed()),
        Method::GetOperationStatus if call.client.has_short_polls.load(Ordering::Relaxed) => {
            Either::Left(long_poll(call, inner.clone()).boxed())
        }
        _ => Either::Right(inner.call(call)),
    }
}

async fn open_session(call: Call, mut inner: impl Inner) -> Outcome {
    if let Some(request) = call.request.with_short_polls().filter(|_| !call.client.link.is_http()) {
        let (reply, response) = read_reply(inner.call(call.with(request))).await?;
        match response.status() {
            Status::Success => call.client.has_short_polls.store(true, Ordering::Relaxed),
            // A server can forbid settings.
            Status::Error { message, .. } if message.contains("long.polling") => {
                return inner.call(call).await;
            }
            Status::Error { .. } => {}
        }
        return Ok(Reply::Whole(reply));
    }
    inner.call(call).await
}

/// Repeats short polls until the operation has ended, or [`LONG_POLL`] has passed.
async fn long_poll(call: Call, mut inner: impl Inner) -> Outcome {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        let (reply, response) = read_reply(inner.call(call.clone())).await?;
        let was_cut_short =
            response.operation_state() == OperationState::Running && asked.elapsed() >= SHORT_POLL;
        if !was_cut_short || started.elapsed() >= LONG_POLL || call.client.gone.is_cancelled() {
            return Ok(Reply::Whole(reply));
        }
    }
}
