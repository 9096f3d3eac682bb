//! Brings one table to rest after a rewrite was cut short: finish it, drop it, or fence the table.

use std::time::Duration;

use tokio::time::sleep;

use super::alarm::Alarm;
use super::commit::Inspection;
use super::companions::{self, Keeper};
use super::hints::Hints;
use super::manifest::{Entry, Identity, Lease, Manifest, Mark};
use super::seal::Sealed;
use super::{Context, Engine, Failure, Kind, Step, settings, wait};
use crate::lock::{Exclusion, Fence, Hold, Trouble};
use crate::plan::Measure;
use crate::spark::{Borrowed, Session, Settings, catalog};
use crate::sql::{Companion, TableName};
use crate::telemetry::METRICS;

const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Two who both renew a lease find out, if each reads it again after this long.
const LEASE_SETTLES: Duration = Duration::from_millis(500);

/// Whether recovery decides for itself, or an operator has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Authority {
    Automatic,
    /// Commit the stage over whatever the partitions now hold.
    Operator,
}

pub(super) struct Settled {
    /// The tables there that are not the proxy's.
    pub foreign: Vec<TableName>,
    /// A commit was finished, for which the hold gave up the tables that it reads.
    pub finished: bool,
}

/// Deals with whatever lies beside `table`.
pub(super) async fn settle(
    engine: &Engine,
    hold: &dyn Hold,
    table: &TableName,
    cx: Context<'_>,
) -> Result<Settled, Failure> {
    settle_as(Keeper { engine, hold }, table, Authority::Automatic, cx).await
}

pub(super) async fn settle_as(
    keeper: Keeper<'_>,
    table: &TableName,
    authority: Authority,
    cx: Context<'_>,
) -> Result<Settled, Failure> {
    let (mut own, mut foreign, mut sealed) = (Vec::new(), Vec::new(), None);
    let (stage, cx) = (table.companion(Companion::Stage), cx.under(keeper.hold));
    for (name, mark) in companions::find(table, &cx).await? {
        match mark {
            Mark::Unreadable(reason) if name == stage => {
                return Err(fence(keeper, table, reason, false));
            }
            Mark::Sealed(manifest, lease) if name == stage => {
                sealed = Some((*manifest, lease));
                own.push(name);
            }
            Mark::Spare { .. } => own.push(name),
            _ => foreign.push(name),
        }
    }
    let (cx, finished) = (cx.firm().at(Step::Recover), sealed.is_some());
    if let Some((manifest, lease)) = sealed {
        cx.note(format!("finishing the rewrite {} of {table}", manifest.id));
        let _finishing = keeper.engine.finishing().await;
        let alarm = Alarm::arm(keeper, table);
        keeper.hold.set_trouble(table, Some(Trouble::Unfinished));
        match finish(keeper, table, (manifest, lease), &own, authority, cx).await {
            Ok(()) => {
                alarm.disarm();
                METRICS.count_recovery("finished");
            }
            Err(failure) if matches!(failure.kind, Kind::Unavailable | Kind::TimedOut) => {
                return Err(failure);
            }
            Err(failure) => {
                alarm.disarm();
                return Err(fence(keeper, table, failure.message, failure.kind != Kind::Fenced));
            }
        }
    } else {
        lift(keeper, table);
        if !own.is_empty() {
            cx.note(format!("dropping what an earlier rewrite of {table} left"));
            keeper.drop(&own, cx).await?;
            METRICS.count_recovery("dropped");
        }
    }
    Ok(Settled { foreign, finished })
}

/// For a table that no sealed stage stands beside any more.
fn lift(Keeper { engine, hold }: Keeper<'_>, table: &TableName) {
    if engine.locks().trouble(table).is_some() {
        hold.note_rewritten(table);
        hold.set_trouble(table, None);
        engine.note_ended(table, None);
    }
}

pub(super) fn fence(
    Keeper { engine, hold }: Keeper<'_>,
    table: &TableName,
    reason: String,
    may_pass: bool,
) -> Failure {
    let fence = Fence { reason, may_pass };
    let failure = Failure::fenced(table, &fence);
    hold.set_trouble(table, Some(Trouble::Fenced(fence)));
    METRICS.count_recovery("fenced");
    tracing::error!(%table, "fenced: see `spark-dml-proxy recover`");
    if may_pass {
        engine.schedule_recovery(table);
    }
    failure
}

async fn finish(
    keeper: Keeper<'_>,
    name: &TableName,
    (manifest, lease): (Manifest, Lease),
    companions: &[TableName],
    authority: Authority,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let config = keeper.engine.config();
    wait::exclude(keeper.hold, Exclusion::Readers, config.locks.drain_timeout, cx).await?;
    let table = catalog::table(&cx, name)
        .await?
        .ok_or_else(|| Failure::undecidable("the table was dropped or renamed since."))?;
    let (now, then) = (Identity::of(&table), &manifest.target);
    if (&now.columns, &now.partition_by) != (&then.columns, &then.partition_by) {
        return Err(Failure::undecidable("the table's columns have changed since."));
    }
    if now != *then && authority == Authority::Automatic {
        return Err(Failure::undecidable("the table was recreated or moved since."));
    }
    let mut borrowed = Borrowed::default();
    let finished = async {
        settings::replay(&cx, &table, &manifest.settings, &mut borrowed).await?;
        let term = config.commit.min_deadline;
        let mut sealed = Sealed { table: &table, manifest, lease, term, hints: Hints::default() };
        let found = Settings::of(&cx).await?;
        match redo(keeper.engine, &mut sealed, authority, (&found, &mut borrowed), cx).await? {
            Ending::Committed => sealed.retire(keeper, companions, cx).await?,
            Ending::Elsewhere => lift(keeper, name),
        }
        Ok(())
    };
    let finished = finished.await;
    keeper.hold.exclude(Exclusion::Nobody);
    settings::restore(borrowed, cx).await;
    finished
}

enum Ending {
    Committed,
    /// Another process retired the stage meanwhile.
    Elsewhere,
}

/// A job that nobody saw end may still run. So nothing is written until its deadline has passed.
async fn redo(
    engine: &Engine,
    sealed: &mut Sealed<'_>,
    authority: Authority,
    settings: (&Settings, &mut Borrowed),
    cx: Context<'_>,
) -> Result<Ending, Failure> {
    let mut announced = false;
    loop {
        let started = engine.now();
        catalog::refresh(&cx, &sealed.table.name).await?;
        let now = sealed.inspect(cx).await;
        let Some(lease) = current_lease(sealed, cx).await? else { return Ok(Ending::Elsewhere) };
        let left = engine.end_of(&sealed.table.name, &lease).duration_since(started).ok();
        // A first round writes no partition that holds the new rows, so once all do, its job is over.
        let is_first_round = lease.committer == sealed.manifest.id;
        let now = match now {
            Ok(now) if now.missing.is_empty() && (is_first_round || left.is_none()) => {
                return Ok(Ending::Committed);
            }
            Err(failure) if failure.kind == Kind::Unavailable => return Err(failure),
            now => now,
        };
        let took = engine.now().duration_since(started).unwrap_or_default();
        if let Some(left) = left {
            if !std::mem::replace(&mut announced, true) {
                cx.note(format!(
                    "waiting up to {} s for a commit that may still be running",
                    left.as_secs() + 1
                ));
            }
            sleep(LOOK_AGAIN.max(took).min(left + Duration::from_millis(1))).await;
            continue;
        }
        let pending = match (now, authority) {
            (Ok(now), Authority::Automatic) => {
                check_no_strays(sealed, &now, cx).await.map(|()| now.missing)?
            }
            (Ok(now), Authority::Operator) => now.missing,
            (Err(_), Authority::Operator) => sealed.manifest.scope(),
            (Err(failure), Authority::Automatic) => return Err(failure),
        };
        sealed.check_stage(&pending, cx).await?;
        // Writing takes longer than reading, and a commit that is stopped has emptied its partition.
        sealed.term = sealed.term.max(engine.now().duration_since(started).unwrap_or_default() * 10);
        if current_lease(sealed, cx).await? == Some(lease) {
            sealed.renew(engine, cx.id, cx).await?;
            sleep(LEASE_SETTLES).await;
            if current_lease(sealed, cx).await?.is_some_and(|lease| lease.committer == cx.id) {
                return sealed.commit(engine, pending, settings, cx).await.map(|()| Ending::Committed);
            }
        }
    }
}

/// `None` once the stage no longer belongs to this rewrite.
async fn current_lease(sealed: &Sealed<'_>, cx: Context<'_>) -> Result<Option<Lease>, Failure> {
    match companions::mark(&sealed.table.name.companion(Companion::Stage), &cx).await? {
        Some(Mark::Sealed(manifest, lease)) if manifest.id == sealed.manifest.id => Ok(Some(lease)),
        Some(Mark::Sealed(..) | Mark::Unreadable(_)) => {
            Err(Failure::new(Kind::TimedOut, "40001", "Another proxy is rewriting the table."))
        }
        _ => Ok(None),
    }
}

/// The partitions to commit again must hold nothing that the commit would destroy unasked.
async fn check_no_strays(sealed: &Sealed<'_>, now: &Inspection, cx: Context<'_>) -> Result<(), Failure> {
    let is_partial = |entry: &&Entry| {
        let tally = now.tallies.of(&entry.values);
        tally.rows > 0 && tally != entry.before && tally != entry.after
    };
    let partial: Vec<_> =
        sealed.manifest.partitions.iter().filter(is_partial).map(|entry| entry.values.clone()).collect();
    if partial.is_empty() {
        return Ok(());
    }
    catalog::refresh(&cx, &sealed.stage()).await?;
    if cx.value(&Measure::strays(sealed.table, &partial)).await? == "0" {
        return Ok(());
    }
    Err(Failure::undecidable(
        "it holds rows that are neither all of the old ones nor in the stage, perhaps from a write that bypassed the proxy.",
    ))
}
