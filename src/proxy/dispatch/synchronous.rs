//! Runs a synchronous statement asynchronously, and answers as Spark would have.
//!
//! During one long synchronous call, Spark would not notice that the proxy has died, and the write would keep running.

use std::sync::atomic::Ordering;

use bytes::Bytes;

use crate::error::{Failure, FailureKind, SqlState};
use crate::proxy::call::{Call, read_reply};
use crate::proxy::relay::{Relayed, RelayedStatements};
use crate::spark::Bounds;
use crate::wire::{Method, OperationState, answers, calls};

/// Whether a synchronous call must not block its binary connection: the statement writes files, another write is
/// running on the connection, or a transaction may need the connection for its rollback.
pub fn is_needed(statements: &RelayedStatements, relayed: &Relayed, call: &Call) -> bool {
    let is_writing = |other: &Relayed| {
        other.access.writes_files && other.link.is(&relayed.link) && other.running().is_some()
    };
    let is_beside_write = || {
        call.client.has_written_asynchronously.load(Ordering::Relaxed)
            && !statements.all_where(is_writing).is_empty()
    };
    let is_synchronous = call.request.method == Method::ExecuteStatement && !call.request.is_async();
    let keeps_tables = relayed.transaction.as_ref().is_some_and(|transaction| transaction.keeps_tables());
    is_synchronous
        && !relayed.link.is_http()
        && (relayed.access.writes_files || keeps_tables || is_beside_write())
}

pub async fn send(statements: &RelayedStatements, relayed: &Relayed, call: &Call) -> Result<Bytes, Failure> {
    let (reply, response) = read_reply(call.with(call.request.asynchronous()?).forward()).await?;
    statements.started(relayed, &response);
    let Some(operation) = response.operation() else { return Ok(reply) };
    let last = relayed.session.over(&relayed.link).last_status(&operation, Bounds::default()).await;
    let last = last.inspect_err(|_| statements.release(relayed))?;
    let state = last.operation_state();
    let kept = relayed.check_hold();
    statements.saw(relayed, state);
    if state == OperationState::Finished && kept.is_ok() {
        return Ok(reply);
    }
    // The client gets an error and no handle, so the proxy must close the operation.
    statements.release(relayed);
    relayed.link.ask(calls::on_operation(Method::CloseOperation, &operation)).await?;
    if state == OperationState::Error {
        let (sql_state, trace) = last.operation_error();
        return Ok(answers::failed_statement(&call.request, sql_state, trace.unwrap_or_default()));
    }
    relayed.transaction.iter().try_for_each(|transaction| transaction.check())?;
    // Spark itself would report success for a statement that it has stopped.
    let advice = if relayed.writes() { " Read the table before you send it again." } else { "" };
    let message = format!("Spark stopped the statement, as it does after a timeout.{advice}");
    kept.and(Err(Failure::new(FailureKind::TimedOut, SqlState::TimedOut, message)))
}
