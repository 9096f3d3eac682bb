//! Deals with what a rewrite that was cut short has left: finishes its commit, drops its stage, or fences its table.

mod fence;
mod gate;
mod in_session;
mod operator;
mod recovery_guard;
mod resume;
mod scheduler;
pub mod search;
pub mod transaction;

use std::collections::{BTreeMap, BTreeSet};

pub use fence::fence;
pub use operator::{Decision, StageReport};
pub use recovery_guard::RecoveryGuard;
pub use scheduler::Scheduler;

pub use super::commit::Authority;
use super::commit::Ending;
use super::journal::{Lease, LockedTable, Manifest, Mark, outcome, side_tables};
use super::{Context, Engine};
use crate::error::{Failure, FailureKind};
use crate::lock::{Footprint, Hold, Holder, Role, TableFault};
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
    holder: Holder,
    cx: Context<'_>,
) -> Result<Box<dyn Hold>, Failure> {
    let tables = Vec::from_iter(footprint.writes.iter().filter_map(TablePattern::table));
    let hold = engine.locks().request(Role::Rewrite, footprint, holder);
    engine.acquire(&*hold, cx).await?;
    for name in &tables {
        recover(LockedTable::new(engine, &*hold, name), Authority::Automatic, cx).await?;
    }
    Ok(hold)
}

/// Deals with whatever side tables the table has, but for the stages before the `locked` one.
pub async fn recover(
    locked: LockedTable<'_>,
    authority: Authority,
    cx: Context<'_>,
) -> Result<Recovered, Failure> {
    let (mut spare, mut foreign, mut sealed, mut outcomes) =
        (Vec::new(), Vec::new(), BTreeMap::new(), Vec::new());
    let (table, cx) = (locked.name, cx.under(locked.hold));
    let listed = side_tables::list(table, &cx).await?;
    let has_history = listed.contains(&table.history());
    for (name, mark) in side_tables::marks(table, locked.stage_number, listed, &cx).await? {
        match (mark, name.stage_number()) {
            (Mark::Unreadable(reason), Some(_)) => {
                return Err(fence(locked, Failure::unrecoverable(&reason)));
            }
            (Mark::Sealed(manifest, lease), Some(number)) if number == 1 || manifest.outcome().is_some() => {
                sealed.insert(number, (*manifest, lease));
            }
            (Mark::Spare { .. }, _) => spare.push(name),
            // The table is in an open transaction, whose own view must stay.
            (Mark::Outcome(_), _) if locked.stage_number > 1 => {}
            (Mark::Outcome(_), _) => outcomes.push(name),
            _ => foreign.push(name),
        }
    }
    let (cx, has_committed) = (cx.uncancellable().at(Step::Recover), !sealed.is_empty());
    outcomes.extend(sealed.values().filter_map(|(manifest, _)| manifest.outcome().cloned()));
    if has_committed {
        let settled = settle(locked, sealed, spare, authority, cx).await;
        // Its last stage may be gone, and then only the table beside which the view lies still leads to that.
        if settled.as_ref().is_err_and(|failure| failure.kind != FailureKind::Fenced) {
            let others = outcomes.iter().filter_map(TableName::owner).filter(|owner| owner != table);
            others.for_each(|owner| locked.engine.schedule_recovery(&owner));
        }
        settled?;
    } else {
        fence::lift(locked);
        if !spare.is_empty() {
            cx.note(format!("dropping what an earlier rewrite of {table} left"));
            locked.drop_side_tables(&side_tables::locate(spare, &cx).await?, cx).await?;
            METRICS.count_recovery("dropped");
        }
    }
    for view in BTreeSet::from_iter(outcomes) {
        let Err(failure) = outcome::drop_unless_needed(&view, locked, cx).await else { continue };
        // The view harms no client. Only the scheduler, which comes back for it, must fail so that it pauses.
        if cx.user.is_none() && !has_committed {
            return Err(failure);
        }
        cx.note(format!("{view} will be dropped later ({})", failure.sql_state));
        view.owner().inspect(|owner| locked.engine.schedule_recovery(owner));
    }
    Ok(Recovered { foreign, has_committed, has_history })
}

/// The sealed stages of one table, by their numbers.
type Stages = BTreeMap<u32, (Manifest, Lease)>;

/// Keeps statements off the table until its `sealed` stages are finished or undone.
async fn settle(
    locked: LockedTable<'_>,
    mut sealed: Stages,
    spare: Vec<TableName>,
    authority: Authority,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let _delays_shutdown = locked.engine.scheduler.committing.read().await;
    let guard = RecoveryGuard::arm(locked);
    locked.hold.set_fault(locked.name, Some(TableFault::Unfinished));
    let is_alone = sealed.len() == 1 && sealed.values().all(|(manifest, _)| manifest.outcome().is_none());
    let ended = match is_alone.then(|| sealed.remove(&1)).flatten() {
        Some(stage) => {
            cx.note(format!("finishing the rewrite {} of {}", stage.0.id, locked.name));
            let side_tables = [vec![locked.stage()], spare].concat();
            resume::commit(locked, stage, side_tables, authority, cx)
                .await
                .map(|it| matches!(it, Ending::Committed).then(Vec::new))
        }
        None => Box::pin(transaction::settle(locked, sealed, spare, authority, cx)).await,
    };
    match ended {
        Err(failure) if matches!(failure.kind, FailureKind::Unavailable | FailureKind::TimedOut) => {
            Err(failure)
        }
        ended => {
            guard.disarm();
            let kept = ended.map_err(|failure| fence(locked, failure))?;
            METRICS.count_recovery(if kept.is_some() { "finished" } else { "undone" });
            transaction::drop_records(locked, &kept.unwrap_or_default(), cx).await
        }
    }
}
