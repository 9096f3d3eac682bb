//! Counts the statements that are Spark's to answer. The others are counted with their audit records.

use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::Map;
use tower::Service;

use super::statements::Dispatched;
use crate::error::{Failure, FailureKind};
use crate::proxy::call::{Call, Outcome};
use crate::telemetry::{Handling, METRICS};
use crate::wire::{Reply, Response, Status};

#[derive(Clone)]
pub struct StatementMetrics<S> {
    pub inner: S,
}

impl<S: Service<Call, Response = Dispatched, Error = Failure>> Service<Call> for StatementMetrics<S> {
    type Response = Reply;
    type Error = Failure;
    type Future = Map<S::Future, fn(Result<Dispatched, Failure>) -> Outcome>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        self.inner.call(call).map(count)
    }
}

fn count(dispatched: Result<Dispatched, Failure>) -> Outcome {
    let Dispatched { outcome, relayed_as } = dispatched?;
    if let Some(kind) = relayed_as {
        let is_accepted =
            |bytes| Response::read(bytes).is_ok_and(|response| response.status() == Status::Success);
        let failure = match &outcome {
            Ok(Reply::Whole(bytes)) if is_accepted(bytes) => None,
            Ok(_) => Some(FailureKind::Failed),
            Err(failure) => Some(failure.kind),
        };
        METRICS.count_statement(kind, Handling::Relayed, failure);
    }
    outcome
}
