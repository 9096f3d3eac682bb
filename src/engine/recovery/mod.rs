//! Deals with what a rewrite that was cut short has left: finishes its commit, drops its stage, or fences its table.

mod fence;
mod gate;
mod in_session;
mod operator;
mod recovery_guard;
mod resume;
mod scheduler;
pub mod search;

pub use fence::fence;
pub use operator::{Decision, StageReport};
pub use recovery_guard::RecoveryGuard;
pub use scheduler::Scheduler;

pub use super::commit::Authority;
use super::commit::Ending;
use super::journal::{LockedTable, Mark, side_tables};
use super::{Context, Engine};
use crate::error::{Failure, FailureKind};
use crate::lock::{Footprint, Hold, Role, TableFault};
use crate::table::{TableName, TablePattern};
use crate::telemetry::{METRICS, Step};

pub struct Recovered {
    /// The tables that have a side table's name, and that the proxy did not make.
    pub foreign: Vec<TableName>,
    pub has_committed: bool,
    /// A history has the name for this table.
    pub has_history: bool,
}

/// Takes turns as a rewrite does, and recovers the tables that `footprint` writes.
pub async fn hold_recovered(
    engine: &Engine,
    footprint: Footprint,
    label: String,
    cx: Context<'_>,
) -> Result<Box<dyn Hold>, Failure> {
    let tables = Vec::from_iter(footprint.writes.iter().filter_map(TablePattern::table));
    let hold = engine.locks().request(Role::Rewrite, footprint, label);
    engine.acquire(&*hold, cx).await?;
    for name in &tables {
        recover(LockedTable { engine, hold: &*hold, name }, Authority::Automatic, cx).await?;
    }
    Ok(hold)
}

/// Deals with whatever side tables the table has.
pub async fn recover(
    locked: LockedTable<'_>,
    authority: Authority,
    cx: Context<'_>,
) -> Result<Recovered, Failure> {
    let (mut own, mut foreign, mut sealed) = (Vec::new(), Vec::new(), None);
    let (table, cx) = (locked.name, cx.under(locked.hold));
    let listed = side_tables::list(table, &cx).await?;
    let has_history = listed.contains(&table.history());
    for (name, mark) in side_tables::marks(table, listed, &cx).await? {
        match mark {
            Mark::Unreadable(reason) if name == locked.stage() => {
                return Err(fence(locked, Failure::unrecoverable(&reason)));
            }
            Mark::Sealed(manifest, lease) if name == locked.stage() => {
                sealed = Some((*manifest, lease));
                own.push(name);
            }
            Mark::Spare { .. } => own.push(name),
            _ => foreign.push(name),
        }
    }
    let cx = cx.uncancellable().at(Step::Recover);
    let Some((manifest, lease)) = sealed else {
        fence::lift(locked);
        if !own.is_empty() {
            cx.note(format!("dropping what an earlier rewrite of {table} left"));
            locked.drop_side_tables(&side_tables::locate(own, &cx).await?, cx).await?;
            METRICS.count_recovery("dropped");
        }
        return Ok(Recovered { foreign, has_committed: false, has_history });
    };
    cx.note(format!("finishing the rewrite {} of {table}", manifest.id));
    let _delays_shutdown = locked.engine.scheduler.committing.read().await;
    let guard = RecoveryGuard::arm(locked);
    locked.hold.set_fault(table, Some(TableFault::Unfinished));
    match resume::commit(locked, manifest, lease, own, authority, cx).await {
        Err(failure) if matches!(failure.kind, FailureKind::Unavailable | FailureKind::TimedOut) => {
            Err(failure)
        }
        outcome => {
            guard.disarm();
            METRICS.count_recovery(match outcome.map_err(|failure| fence(locked, failure))? {
                Ending::Committed => "finished",
                Ending::Undone(_) => "undone",
            });
            Ok(Recovered { foreign, has_committed: true, has_history })
        }
    }
}
