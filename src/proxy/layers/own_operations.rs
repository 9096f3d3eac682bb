//! Answers the calls about an operation that has a handle of the proxy's own.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::time::timeout;

use super::inner::{Inner, Pending};
use crate::error::{Failure, FailureKind, SqlState};
use crate::proxy::Proxy;
use crate::proxy::call::{Call, Outcome};
use crate::proxy::session::{Operation, OperationStatus};
use crate::wire::answers::{self, Column, Progress};
use crate::wire::{Method, OperationState, Reply, Request};

/// JDBC polls without a pause of its own.
const POLL_WAIT: Duration = Duration::from_secs(1);
/// Long enough to stop a step and drop the stage, so that a cancel usually returns with that done.
const CANCEL_WAIT: Duration = Duration::from_secs(10);

pub fn call<S: Inner>(proxy: &Arc<Proxy>, call: Call, inner: &mut S) -> Either<Pending, S::Future> {
    match call.request.operation().and_then(|handle| proxy.sessions.operation(&handle)) {
        Some(operation) => Either::Left(answer(proxy.clone(), operation, call, inner.clone()).boxed()),
        None => Either::Right(inner.call(call)),
    }
}

async fn answer(proxy: Arc<Proxy>, operation: Arc<Operation>, call: Call, mut inner: impl Inner) -> Outcome {
    let request = &call.request;
    call.client.link.check_login().await?;
    if request.fetches_log() {
        let lines = operation.take_log();
        if !lines.is_empty() || !matches!(operation.status(), OperationStatus::HandedOver(_)) {
            let log = [Column::texts("operation_log", lines)];
            return Ok(Reply::Whole(answers::batch(request, 0, &log, operation.session.columnar)));
        }
    }
    let state = status_after_wait(&operation, request.method).await;
    if request.method == Method::CloseOperation {
        proxy.sessions.remove_operation(&operation);
    }
    match state {
        OperationStatus::HandedOver(handle) => inner.call(call.with(request.with_handle(handle)?)).await,
        state => reply(&operation, state, request).map(Reply::Whole),
    }
}

async fn status_after_wait(operation: &Operation, method: Method) -> OperationStatus {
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
    timeout(wait, operation.ended()).await.unwrap_or(OperationStatus::Running)
}

fn reply(operation: &Operation, state: OperationStatus, request: &Request) -> Result<Bytes, Failure> {
    Ok(match (request.method, state) {
        (Method::GetOperationStatus, state) => answers::progress(request, progress(&state)),
        (Method::GetQueryId, _) => answers::query_id(request, &operation.id),
        (Method::CancelOperation | Method::CloseOperation, _) => answers::success(request),
        (Method::GetResultSetMetadata, OperationStatus::Finished { columns, .. }) => {
            answers::schema(request, &columns)
        }
        (_, OperationStatus::Finished { columns, .. }) => {
            let columnar = operation.session.columnar;
            if std::mem::replace(&mut *operation.fetched.lock(), true) && !request.rewinds() {
                answers::batch(request, 1, &columns.iter().map(Column::emptied).collect::<Vec<_>>(), columnar)
            } else {
                answers::batch(request, 0, &columns, columnar)
            }
        }
        (_, OperationStatus::Failed(failure)) => return Err(failure),
        _ => {
            return Err(Failure::new(
                FailureKind::Cancelled,
                SqlState::Cancelled,
                "The statement was cancelled, and has no result.",
            ));
        }
    })
}

fn progress(state: &OperationStatus) -> Progress<'_> {
    let plain = |state| Progress { state, error: None, modified_rows: None };
    match state {
        OperationStatus::Running | OperationStatus::HandedOver(_) => plain(OperationState::Running),
        OperationStatus::Cancelled => plain(OperationState::Canceled),
        OperationStatus::Finished { counts, .. } => Progress {
            modified_rows: counts.map(|counts| counts.affected()),
            ..plain(OperationState::Finished)
        },
        OperationStatus::Failed(failure) => Progress {
            error: Some((failure.sql_state.as_str(), &failure.message)),
            ..plain(OperationState::Error)
        },
    }
}
