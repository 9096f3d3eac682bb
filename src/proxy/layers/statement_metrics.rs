//! Counts the relayed statements. A statement that the proxy answers is counted with its audit record.

use std::sync::Arc;

use futures_util::FutureExt;
use tower::Service;

use super::statements::Dispatched;
use crate::error::{Failure, FailureKind};
use crate::proxy::Proxy;
use crate::proxy::call::{Call, Outcome};
use crate::telemetry::{Handling, METRICS};
use crate::wire::{Reply, Response, Status};

pub fn call<S: Service<Call, Response = Dispatched, Error = Failure>>(
    _: &Arc<Proxy>,
    call: Call,
    inner: &mut S,
) -> impl Future<Output = Outcome> + use<S> {
    inner.call(call).map(count)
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
