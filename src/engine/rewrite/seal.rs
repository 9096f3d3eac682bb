//! The Seal step: the one statement after which the change must be completed, or taken back.

use std::time::Duration;

use super::abort;
use crate::engine::commit::{CommitLease, CommitMethod, SealedStage, lease_term};
use crate::engine::journal::{Change, Identity, Manifest, Mark, stored};
use crate::engine::recovery::RecoveryGuard;
use crate::engine::side_tables::{mark, outcome, trust};
use crate::engine::workspace::{Scratch, Target, create_table};
use crate::engine::{Context, wait};
use crate::error::Failure;
use crate::plan::side_tables;
use crate::spark::{Reason, catalog};
use crate::storage::Deleter;
use crate::table::SideTable;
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
    pub deleter: Option<Box<dyn Deleter>>,
}

/// Also releases the locks on the tables that the statement reads.
pub(super) async fn drain_readers(target: &Target, cx: Context<'_>) -> Result<(), Failure> {
    let locked = target.locked();
    wait::drain_readers(locked.hold, &locked.engine.config().locks, cx).await
}

pub(super) async fn check_is_same_table(target: &Target, cx: Context<'_>) -> Result<(), Failure> {
    let table = &target.table;
    match catalog::table(&cx, &table.name).await? {
        Some(now) if Identity::of(&now) == Identity::of(table) => {
            match target.is_claimed && !target.locked().has_claim(cx).await? {
                true => Err(Failure::outrun(&table.name)),
                false => Ok(()),
            }
        }
        _ => Err(Failure::conflict(&table.name, "was altered or replaced")),
    }
}

pub(super) async fn write<'a>(
    target: &'a Target,
    scratch: &mut Scratch,
    checked: CheckedStage<'a>,
    cx: Context<'_>,
) -> Result<(SealedStage<'a>, RecoveryGuard<'a>), Failure> {
    let CheckedStage { change, method, staging_time, time_zone, deleter, .. } = checked;
    let locked = target.locked();
    let settings = scratch.settings.record(&time_zone);
    let server = change.is_move().then(|| target.settings.moving_server(&target.table, cx));
    let manifest = Manifest { id: cx.id.into(), target: Identity::of(&target.table), settings, change };
    let term = locked.engine.config().commit.min_deadline.max(staging_time * COMMIT_TIME_FACTOR);
    let lease = CommitLease::begin(locked, lease_term(term, &target.table, &*method, cx), cx.id, server);
    let properties = stored::sealed(&manifest, &lease.current, method.instructions());

    let guard = RecoveryGuard::arm(locked);
    let cx = cx.uncancellable();
    let sealed = match target.table.side_names.has_draft {
        true => create_stage(target, scratch, &manifest, &properties, cx).await,
        false => locked.mark_stage(&properties, cx).await.map_err(|error| NotSealed::Perhaps(error.into())),
    };
    match (sealed, cx.transaction) {
        (Ok(()), _) => {}
        (Err(NotSealed::Surely(failure)), _) => {
            guard.disarm();
            return abort::before_seal(target, scratch, Err(failure), cx).await;
        }
        (Err(NotSealed::Perhaps(failure)), Some(transaction)) => return Err(transaction.abort_after(failure)),
        // Recovery may be moving files already, so a sealed draft is never withdrawn.
        (Err(NotSealed::Perhaps(failure)), None) if manifest.change.is_move() => {
            return Err(failure.unknown(locked.name));
        }
        (Err(NotSealed::Perhaps(failure)), None) => {
            return Err(abort::withdraw(target, scratch, guard, failure, cx).await);
        }
    }
    if let Err(error) = trust::sign_stage(locked, properties, cx).await {
        cx.warn(format!("the stage could not be signed. {}", error.for_log()));
    }
    cx.note(match cx.transaction {
        Some(_) => "sealed; from here on a failure rolls the transaction back",
        None => "sealed; from here on a cancel or a crash does not stop the change",
    });
    Ok((SealedStage { locked, manifest, method, lease, deleter }, guard))
}

enum NotSealed {
    Surely(Failure),
    Perhaps(Failure),
}

/// The catalog lets only one of two rewrites create the stage, and no rewrite whose draft another proxy has dropped.
async fn create_stage(
    target: &Target,
    scratch: &mut Scratch,
    manifest: &Manifest,
    sealed: &stored::Properties,
    cx: Context<'_>,
) -> Result<(), NotSealed> {
    let locked = target.locked();
    let table = &target.table;
    let stage =
        side_tables::sealed_stage(table, &[stored::open(cx.id, &table.name), sealed.clone()].concat());
    let folder = scratch.place(target, cx).await.map_err(NotSealed::Surely)?.folder(table, SideTable::Stage);
    match create_table(&stage, folder.as_ref(), cx).await {
        Ok(()) => {}
        // The metastore may have created the stage in spite of the error.
        Err(error) if error.is_refusal() => match mark(&locked.stage(), &cx).await {
            Ok(Some(Mark::Sealed(sealed, _))) if sealed.id == cx.id => {}
            Ok(Some(_)) => return Err(NotSealed::Surely(Failure::outrun(&table.name))),
            Ok(None) if error.is(Reason::TableExists) || error.is_not_found() => {
                return Err(NotSealed::Surely(Failure::outrun(&table.name)));
            }
            Ok(None) => return Err(NotSealed::Surely(error.into())),
            Err(_) => return Err(NotSealed::Perhaps(error.into())),
        },
        Err(error) => return Err(NotSealed::Perhaps(error.into())),
    }
    scratch.has_sealed_draft(table);
    let Some(view) = manifest.outcome().filter(|_| locked.stage_number > 1 && !locked.engine.shares_locks())
    else {
        return Ok(());
    };
    if outcome::is_undecided(view, &table.name, cx).await.map_err(NotSealed::Perhaps)? {
        return Ok(());
    }
    // A proxy with other locks has taken the transaction back. No file has moved, and only the transaction itself would
    // ever finish this stage.
    let failure = Failure::outrun(&table.name);
    Err(NotSealed::Surely(cx.transaction.map_or(failure.clone(), |it| it.abort_after(failure))))
}
