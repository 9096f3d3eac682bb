//! The Seal step: the one statement after which the change must be completed, or taken back.

use std::time::Duration;

use super::{Rewrite, abort};
use crate::engine::commit::{CommitLease, CommitMethod, SealedStage};
use crate::engine::journal::{Change, Identity, Manifest, Sweep, stored};
use crate::engine::recovery::RecoveryGuard;
use crate::engine::{Context, wait};
use crate::error::Failure;
use crate::spark::catalog;
use crate::telemetry::Extent;

/// A commit gets this many times as long as staging took.
const COMMIT_TIME_FACTOR: u32 = 5;

/// A stage that holds what it should, beside a table whose readers have left.
pub(super) struct CheckedStage<'a> {
    pub change: Change,
    pub method: Box<dyn CommitMethod + 'a>,
    pub extent: Extent,
    pub staging_time: Duration,
    pub time_zone: String,
    pub sweep: Option<Sweep<'a>>,
}

/// Also lets go of the tables that the statement reads.
pub(super) async fn drain_readers(rewrite: &Rewrite<'_>, cx: Context<'_>) -> Result<(), Failure> {
    let locked = rewrite.locked;
    wait::drain_readers(locked.hold, &locked.engine.config().locks, cx).await
}

pub(super) async fn check_is_same_table(rewrite: &Rewrite<'_>, cx: Context<'_>) -> Result<(), Failure> {
    let table = rewrite.table;
    match catalog::table(&cx, &table.name).await? {
        Some(now) if Identity::of(&now) == Identity::of(table) => Ok(()),
        _ => Err(Failure::conflict(&table.name, "was altered or replaced")),
    }
}

pub(super) async fn write<'a>(
    rewrite: &mut Rewrite<'a>,
    checked: CheckedStage<'a>,
    cx: Context<'_>,
) -> Result<(SealedStage<'a>, RecoveryGuard<'a>), Failure> {
    let (locked, CheckedStage { change, method, staging_time, time_zone, sweep, .. }) =
        (rewrite.locked, checked);
    let (settings, server) =
        (rewrite.settings.record(&time_zone), change.is_move().then(|| rewrite.settings.server()));
    let manifest = Manifest { id: cx.id.into(), target: Identity::of(rewrite.table), settings, change };
    let term = locked.engine.config().commit.min_deadline.max(staging_time * COMMIT_TIME_FACTOR);
    let lease = CommitLease::begin(locked, term, cx.id, server);
    let properties = stored::sealed(&manifest, &lease.current, method.instructions());

    rewrite.has_reached_seal = true;
    let guard = RecoveryGuard::arm(locked);
    if let Err(error) = locked.mark_stage(&properties, cx.uncancellable()).await {
        return Err(match cx.transaction {
            Some(transaction) => transaction.abort_after(error.into()),
            None => abort::withdraw(rewrite, guard, error.into(), cx).await,
        });
    }
    cx.note(match cx.transaction {
        Some(_) => "sealed; from here on a failure rolls the transaction back",
        None => "sealed; from here on a cancel or a crash does not stop the change",
    });
    Ok((SealedStage { locked, manifest, method, lease, sweep }, guard))
}
