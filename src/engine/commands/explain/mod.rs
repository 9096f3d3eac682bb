//! EXPLAIN of a rewrite: builds its plan without writing, and prints it.

mod leftovers;
mod outline;

use std::sync::atomic::{AtomicUsize, Ordering};

use self::outline::Outline;
use crate::engine::rewrite::{
    Mode, RestorePlan, Restored, Rewrite, RewriteRequest, Task, keeping, lock_table, probe,
};
use crate::engine::{Context, Engine, Observer};
use crate::error::{Failure, FailureKind, SqlState};
use crate::lock::Blocker;
use crate::plan::Counts;
use crate::sql::{AsOf, Dml};
use crate::telemetry::{Extent, Method, Step};

const EMULATED: &str = "Route: emulate\n";

pub fn refusal(reason: &impl std::fmt::Display) -> String {
    format!("Route: refuse\n{reason}\n")
}

/// Whether the table, the session or a guard rules the statement out, rather than a mistake in it.
fn is_refusal(failure: &Failure) -> bool {
    failure.sql_state == SqlState::Unsupported
        || (failure.sql_state == SqlState::InsufficientPrivilege && failure.kind == FailureKind::Rejected)
}

pub async fn run(engine: &Engine, request: &RewriteRequest, cx: Context<'_>) -> Result<String, Failure> {
    let counter = Counter { observer: cx.observer, statements: AtomicUsize::new(0) };
    let cx = cx.observed_by(&counter);

    let refused = |failure: Failure| {
        if is_refusal(&failure) { Ok(refusal(&failure)) } else { Err(failure.unchanged()) }
    };
    let (lock, settings) = match lock_table(engine, request, Mode::DryRun, cx.at(Step::Lock)).await {
        Ok(locked) => locked,
        Err(failure) => return refused(failure),
    };
    let mut rewrite = match Rewrite::new(engine, &lock, settings, Mode::DryRun, &request.task) {
        Ok(rewrite) => rewrite,
        Err(failure) => return refused(failure),
    };
    let cx = cx.at(Step::Probe).under(&*lock.hold);
    let report = match &request.task {
        Task::Rows(dml) => Box::pin(report(&mut rewrite, dml, &counter, cx)).await.or_else(refused),
        Task::Restore(as_of) => Box::pin(restore(&mut rewrite, as_of, cx)).await.or_else(refused),
        Task::Write(_) => Ok(EMULATED.into()),
    };
    rewrite.end(report.map_err(Failure::unchanged), cx).await
}

async fn restore(rewrite: &mut Rewrite<'_>, as_of: &AsOf, cx: Context<'_>) -> Result<String, Failure> {
    let RestorePlan { number, restored: Restored { removed, returned, outside_files, .. }, .. } =
        RestorePlan::build(rewrite, as_of, cx).await?;
    Ok(format!(
        "{EMULATED}Version restored: {number}\nFiles removed: {removed}\nFiles restored: {returned}\n\
         Files that came around the proxy, and stay: {outside_files}\n"
    ))
}

async fn report(
    rewrite: &mut Rewrite<'_>,
    dml: &Dml,
    counter: &Counter<'_>,
    cx: Context<'_>,
) -> Result<String, Failure> {
    let probed = probe(rewrite, dml, cx).await?;
    let counts @ Counts { updated, deleted, inserted } = probed.effects.counts;
    let rows = format!(
        "Rows affected: {} ({updated} updated, {deleted} deleted, {inserted} inserted)",
        counts.affected()
    );
    if probed.effects.is_empty() {
        let leftovers = leftovers::list(rewrite, true, cx).await?;
        return Ok(format!(
            "{EMULATED}{rows}\nPartitions rewritten: 0\nSize rewritten: 0 bytes\n{leftovers}Statements: none\n"
        ));
    }
    keeping::open(rewrite, cx).await?;
    let outline = match rewrite.choice.method {
        Method::Move => Outline::of_moves(rewrite, probed, cx).await,
        Method::Overwrite => Outline::of_overwrite(rewrite, probed, cx).await,
    };
    let outline = match outline {
        Err(failure) if is_refusal(&failure) => {
            return Ok(format!("{}{rows}\n", refusal(&failure)));
        }
        outline => outline?,
    };
    let route = rewrite.refusal.as_ref().map_or(EMULATED.into(), refusal);
    let so_far = counter.statements.load(Ordering::Relaxed);
    Ok(format!(
        "{route}{rows}\n{}",
        outline.print(rewrite.table, so_far, &leftovers::list(rewrite, false, cx).await?)
    ))
}

/// Counts the dry run's statements, which the rewrite would send too.
struct Counter<'a> {
    observer: &'a dyn Observer,
    statements: AtomicUsize,
}

impl Observer for Counter<'_> {
    fn note(&self, step: Step, text: &str) {
        self.observer.note(step, text);
    }

    fn blocked(&self, blockers: &[Blocker]) {
        self.observer.blocked(blockers);
    }

    fn works_on(&self, step: Step) {
        self.statements.fetch_add(1, Ordering::Relaxed);
        self.observer.works_on(step);
    }

    fn learns(&self, extent: &Extent) {
        self.observer.learns(extent);
    }
}
