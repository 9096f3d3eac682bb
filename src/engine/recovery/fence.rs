//! A fence makes every statement on a half-changed table fail.

use crate::engine::side_tables::LockedTable;
use crate::error::{Failure, FailureKind};
use crate::lock::{Fence, TableFault};
use crate::telemetry::METRICS;

/// Fences the table, and returns what a client is told. Unless `cause` is [`Failure::unrecoverable`], recovery keeps
/// trying.
pub fn fence(LockedTable { engine, hold, name, .. }: LockedTable<'_>, cause: Failure) -> Failure {
    let retryable = cause.kind != FailureKind::Fenced;
    let fence = Fence { reason: cause.message, retryable };
    let failure = Failure::fenced(name, &fence);
    hold.set_fault(name, Some(TableFault::Fenced(fence)));
    METRICS.count_recovery("fenced");
    tracing::error!(table = %name, "fenced: see `spark-dml-proxy recover`");
    if retryable {
        engine.schedule_recovery(name);
    }
    failure
}

/// Clears the fault of a table that has no sealed stage any more.
pub fn lift(LockedTable { engine, hold, name, .. }: LockedTable<'_>) {
    if engine.locks().fault(name).is_some() {
        hold.note_rewritten(name);
        hold.set_fault(name, None);
        engine.ended_leases.forget(name);
    }
}
