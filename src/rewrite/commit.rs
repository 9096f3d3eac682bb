//! The Commit and Verify steps, for a rewrite and for its recovery alike.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::manifest::{Entry, Lease};
use super::measure::measure;
use super::seal::Sealed;
use super::{Context, Engine, Failure, Kind, Step};
use crate::plan::{Measure, Partition, Tallies, stage};
use crate::spark::{Bounds, Session, catalog};
use crate::telemetry::METRICS;

/// A redo can publish what a dead job left in `_temporary`, and then needs one more round.
const ROUNDS: usize = 4;
/// How long the tasks of a job that failed or was stopped may go on writing.
pub(super) const STRAGGLERS: Duration = Duration::from_secs(2);

impl Sealed<'_> {
    /// Overwrites `pending`, and again whatever then differs, until the scope equals the stage.
    pub async fn commit(
        &mut self,
        engine: &Engine,
        mut pending: Vec<Partition>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let cx = cx.firm();
        let mut fault =
            Failure::new(Kind::Failed, "XX000", "The table does not read back as what was written to it.");
        for round in 0..ROUNDS {
            if round > 0 {
                cx.at(Step::Commit)
                    .note(format!("{} partitions differ from the stage; writing them again", pending.len()));
                self.check_stage(&pending, cx.at(Step::Commit)).await?;
            }
            if let Err(failure) = self.overwrite(engine, &pending, cx.at(Step::Commit)).await {
                fault = survivable(failure)?;
                // It may have run out of time, perhaps in too few tasks.
                self.term = self.term.saturating_mul(2);
                self.hints.packing.clear();
                sleep(STRAGGLERS).await;
                catalog::refresh(&cx.at(Step::Verify), &self.table.name).await?;
            }
            match self.tally(cx.at(Step::Verify)).await {
                Ok(now) => pending = self.differing(&now).map(|entry| entry.values.clone()).collect(),
                Err(failure) => (fault, pending) = (survivable(failure)?, self.manifest.scope()),
            }
            if pending.is_empty() {
                cx.at(Step::Verify).note("counts and checksums equal the stage's");
                METRICS
                    .rows_rewritten
                    .inc_by(self.manifest.partitions.iter().map(|entry| entry.after.rows).sum());
                return Ok(());
            }
        }
        Err(fault)
    }

    async fn overwrite(
        &mut self,
        engine: &Engine,
        partitions: &[Partition],
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let mut done = 0;
        while let batch @ [_, ..] = self.hints.batch(&partitions[done..]) {
            cx.note(match self.table.is_partitioned() {
                true => format!("{done} of {} partitions done", partitions.len()),
                false => "overwriting the table".into(),
            });
            if self.time_left(engine) < self.term * 3 / 4 {
                self.renew(engine, cx).await?;
            }
            let bounds =
                Bounds { deadline: Some(Instant::now() + self.time_left(engine)), ..Bounds::default() };
            cx.run_within(&stage::commit_into(self.table, batch, &self.hints.packing), bounds).await?;
            done += batch.len();
        }
        if self.table.is_partitioned() {
            cx.note(format!("{done} of {done} partitions done"));
        }
        Ok(())
    }

    fn time_left(&self, engine: &Engine) -> Duration {
        self.lease.deadline.duration_since(engine.now()).unwrap_or_default()
    }

    /// Records a later deadline, before any job that needs it starts.
    pub async fn renew(&mut self, engine: &Engine, cx: Context<'_>) -> Result<(), Failure> {
        let lease = Lease { deadline: engine.now() + self.term, committer: cx.id.into() };
        cx.run(&stage::set_properties(&self.stage(), &lease.properties())).await?;
        self.lease = lease;
        Ok(())
    }

    /// An overwrite that succeeds refreshes its own session. After anything else, refresh first.
    pub async fn tally(&self, cx: Context<'_>) -> Result<Tallies, Failure> {
        let scope = Measure::scope(self.table, &self.manifest.scope());
        let [now] = measure(self.table, [scope], self.hints.tasks, cx).await?;
        Ok(now)
    }

    /// Whether every partition is known to hold its old rows.
    pub async fn is_untouched(&self, cx: Context<'_>) -> bool {
        let as_before =
            |now: Tallies| self.manifest.partitions.iter().all(|entry| now.of(&entry.values) == entry.before);
        catalog::refresh(&cx, &self.table.name).await.is_ok() && self.tally(cx).await.is_ok_and(as_before)
    }

    pub fn differing(&self, now: &Tallies) -> impl Iterator<Item = &Entry> {
        self.manifest.partitions.iter().filter(|entry| now.of(&entry.values) != entry.after)
    }

    /// A stage that has lost files since the seal must not replace what is left of the table.
    pub async fn check_stage(&self, partitions: &[Partition], cx: Context<'_>) -> Result<(), Failure> {
        catalog::refresh(&cx, &self.stage()).await?;
        let [staged] = measure(self.table, [Measure::stage(self.table)], self.hints.tasks, cx).await?;
        if self.differing(&staged).any(|entry| partitions.contains(&entry.values)) {
            return Err(Failure::undecidable(
                "the stage no longer has the checksum that it was sealed with.",
            ));
        }
        Ok(())
    }
}

/// Once the connection is lost, a job may still run, and only its deadline makes a redo safe.
fn survivable(failure: Failure) -> Result<Failure, Failure> {
    if failure.kind == Kind::Unavailable { Err(failure) } else { Ok(failure) }
}
