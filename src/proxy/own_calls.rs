//! Answers the calls about an operation that has a handle of the proxy's own.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::timeout;

use super::operation::{Operation, State};
use super::{Call, Calls, Outcome, Proxy, layer};
use crate::rewrite::{Failure, Kind};
use crate::wire::answers::{self, Column, Progress, Values};
use crate::wire::{Method, OperationState, Reply, Request};

/// JDBC polls without a pause of its own.
const POLL_WAIT: Duration = Duration::from_secs(1);
/// Long enough to stop a step and drop the stage, so that a cancel usually returns with that done.
const CANCEL_WAIT: Duration = Duration::from_secs(10);

pub(super) fn claim(proxy: &Proxy, request: &Request) -> Option<Arc<Operation>> {
    proxy.registry.own(&request.operation()?)
}

pub(super) async fn answer(proxy: Arc<Proxy>, operation: Arc<Operation>, call: Call, next: Calls) -> Outcome {
    let request = &call.request;
    call.client.link.vouch().await?;
    if request.fetches_log() {
        let lines = operation.take_log();
        if !lines.is_empty() || !matches!(operation.state(), State::HandedOver(_)) {
            let log = [Column { name: "operation_log", values: Values::Texts(lines) }];
            return Ok(Reply::Whole(answers::batch(request, 0, &log, operation.session.columnar)));
        }
    }
    let state = settled_state(&operation, request.method).await;
    if request.method == Method::CloseOperation {
        proxy.registry.remove_own(&operation);
    }
    match state {
        State::HandedOver(handle) => {
            layer::pass(&next, Call { request: request.with_handle(handle)?, ..call }).await
        }
        state => reply(&operation, state, request).map(Reply::Whole),
    }
}

async fn settled_state(operation: &Operation, method: Method) -> State {
    if matches!(method, Method::CancelOperation | Method::CloseOperation) {
        operation.cancel.cancel();
    }
    let wait = match method {
        Method::CancelOperation | Method::CloseOperation => CANCEL_WAIT,
        Method::GetQueryId => Duration::ZERO,
        Method::GetOperationStatus => POLL_WAIT,
        // Some clients ask for the result's columns before they poll.
        _ => return operation.ended().await,
    };
    timeout(wait, operation.ended()).await.unwrap_or(State::Running)
}

fn reply(operation: &Operation, state: State, request: &Request) -> Result<Bytes, Failure> {
    Ok(match (request.method, state) {
        (Method::GetOperationStatus, state) => answers::progress(request, progress(&state)),
        (Method::GetQueryId, _) => answers::query_id(request, &operation.id),
        (Method::CancelOperation | Method::CloseOperation, _) => answers::success(request),
        (Method::GetResultSetMetadata, State::Finished { columns, .. }) => answers::schema(request, &columns),
        (_, State::Finished { columns, .. }) => {
            let columnar = operation.session.columnar;
            if std::mem::replace(&mut *operation.fetched.lock(), true) && !request.rewinds() {
                answers::batch(request, 1, &columns.iter().map(Column::emptied).collect::<Vec<_>>(), columnar)
            } else {
                answers::batch(request, 0, &columns, columnar)
            }
        }
        (_, State::Failed(failure)) => return Err(failure),
        _ => {
            return Err(Failure::new(
                Kind::Cancelled,
                "HY008",
                "The statement was cancelled, and has no result.",
            ));
        }
    })
}

fn progress(state: &State) -> Progress<'_> {
    let plain = |state| Progress { state, error: None, modified_rows: None };
    match state {
        State::Running | State::HandedOver(_) => plain(OperationState::Running),
        State::Cancelled => plain(OperationState::Canceled),
        State::Finished { counts, .. } => Progress {
            modified_rows: counts.map(|counts| counts.affected()),
            ..plain(OperationState::Finished)
        },
        State::Failed(failure) => {
            Progress { error: Some((&failure.sql_state, &failure.message)), ..plain(OperationState::Error) }
        }
    }
}
