//! The Commit and Verify steps, for a rewrite and for its recovery alike.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::manifest::{Entry, Lease};
use super::measure::measure;
use super::seal::Sealed;
use super::{Context, Engine, Failure, Kind, Step, new_id, survey};
use crate::plan::{Measure, Partition, Tallies, Tasks, stage};
use crate::spark::{self, Borrowed, Bounds, Session, Settings, catalog};
use crate::telemetry::METRICS;

/// A commit gives up after this many rounds that finish no partition and leave no smaller statement to try.
const FRUITLESS_ROUNDS: usize = 4;
/// How long the tasks of a job that failed or was stopped may go on writing.
pub(super) const STRAGGLERS: Duration = Duration::from_secs(2);
/// Spark takes a timeout in whole seconds, so it stops a job a little before its deadline.
const EARLY_STOP: Duration = Duration::from_millis(1500);

/// A job publishes whatever lies in `_temporary/<this number>`. All jobs have 0 unless it is set, dead ones too.
const JOB_ATTEMPT: &str = "mapreduce.job.application.attempt.id";
const SERVER_TIMEOUT: &str = "spark.sql.thriftServer.queryTimeout";

/// What the scope holds now.
pub(super) struct Inspection {
    pub tallies: Tallies,
    /// The partitions that do not hold the stage's rows.
    pub missing: Vec<Partition>,
}

/// A round's statement that did not finish.
struct Interruption {
    error: spark::Error,
    partitions: usize,
}

impl Sealed<'_> {
    /// Overwrites `missing`, and again whatever then differs, until the scope equals the stage.
    pub async fn commit(
        &mut self,
        engine: &Engine,
        missing: Vec<Partition>,
        settings: (&Settings, &mut Borrowed),
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let cx = cx.firm();
        engine.note_ended(&self.table.name, None);
        let outcome = self.rounds(engine, missing, settings, cx).await;
        match &outcome {
            Ok(()) => {
                cx.at(Step::Verify).note("counts and checksums equal the stage's");
                METRICS
                    .rows_rewritten
                    .inc_by(self.manifest.partitions.iter().map(|entry| entry.after.rows).sum());
            }
            Err(failure) if failure.kind != Kind::Unavailable => {
                self.end_lease(engine, cx.at(Step::Commit)).await
            }
            Err(_) => {}
        }
        outcome
    }

    async fn rounds(
        &mut self,
        engine: &Engine,
        mut missing: Vec<Partition>,
        (found, borrowed): (&Settings, &mut Borrowed),
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let (committing, verifying) = (cx.at(Step::Commit), cx.at(Step::Verify));
        let (mut fewest_missing, mut fruitless) = (missing.len(), 0);
        loop {
            let mut fault = Failure::new(
                Kind::Failed,
                "XX000",
                "The table does not read back as what was written to it.",
            );
            let mut has_shrunk = false;
            if let Err(Interruption { error, partitions }) =
                self.overwrite(engine, &missing, (found, borrowed), committing).await
            {
                // Until the stage is withdrawn, a crash would have recovery write for a user who may not.
                fruitless = if error.is_denied() { FRUITLESS_ROUNDS } else { fruitless };
                fault = survivable(error.into())?;
                if fault.kind == Kind::Cancelled {
                    has_shrunk = partitions > 1;
                    self.make_time(engine, partitions, (found, borrowed), committing).await?;
                }
                sleep(STRAGGLERS).await;
                catalog::refresh(&verifying, &self.table.name).await?;
            }
            missing = self.inspect(verifying).await?.missing;
            if missing.is_empty() {
                return Ok(());
            }
            fruitless += usize::from(missing.len() >= fewest_missing && !has_shrunk);
            fewest_missing = fewest_missing.min(missing.len());
            if fruitless >= FRUITLESS_ROUNDS {
                return Err(fault);
            }
            committing
                .note(format!("{} partitions differ from the stage; writing them again", missing.len()));
            self.check_stage(&missing, committing).await?;
            // Under another name than the rewrite's, recovery waits for this round however the scope looks.
            self.renew(engine, &format!("{}-again", cx.id), committing).await?;
        }
    }

    async fn overwrite(
        &mut self,
        engine: &Engine,
        partitions: &[Partition],
        (found, borrowed): (&Settings, &mut Borrowed),
        cx: Context<'_>,
    ) -> Result<(), Interruption> {
        // A Hive serde's jobs have a folder each.
        if !self.table.is_read_by_serde() {
            let attempt = (u32::from_str_radix(&new_id(), 16).unwrap_or_default() >> 2 | 1).to_string();
            let set = borrowed.set(&cx, found, JOB_ATTEMPT, Some(&attempt)).await;
            set.map_err(|error| Interruption { error, partitions: 0 })?;
        }
        let mut done = 0;
        while let batch @ [_, ..] = self.hints.batch(&partitions[done..]) {
            cx.note(match self.table.is_partitioned() {
                true => format!("{done} of {} partitions done", partitions.len()),
                false => "overwriting the table".into(),
            });
            let written = self.overwrite_batch(engine, batch, cx).await;
            written.map_err(|error| Interruption { error, partitions: batch.len() })?;
            done += batch.len();
        }
        if self.table.is_partitioned() {
            cx.note(format!("{done} of {done} partitions done"));
        }
        Ok(())
    }

    async fn overwrite_batch(
        &mut self,
        engine: &Engine,
        batch: &[Partition],
        cx: Context<'_>,
    ) -> Result<(), spark::Error> {
        if self.time_left(engine) < self.term * 3 / 4 {
            self.renew(engine, &self.lease.committer.clone(), cx).await?;
        }
        let bounds = Bounds { deadline: Some(Instant::now() + self.time_left(engine)), ..Bounds::default() };
        cx.run_within(&stage::commit_into(self.table, batch, &self.hints.packing), bounds).await?;
        Ok(())
    }

    /// After a statement of so many `partitions` was stopped, gives the next one less to do, or else more time.
    async fn make_time(
        &mut self,
        engine: &Engine,
        partitions: usize,
        (found, borrowed): (&Settings, &mut Borrowed),
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        // It may have had too few tasks.
        self.hints.packing.clear();
        if partitions > 1 {
            self.hints.max_partitions = Some(partitions / 2);
        } else if self.time_left(engine) < EARLY_STOP {
            self.term = self.term.saturating_mul(2);
        } else if found.get(SERVER_TIMEOUT).is_some() {
            // The table may be empty by now, and the commit has its own deadline.
            if let Err(error) = borrowed.set(&cx, found, SERVER_TIMEOUT, Some("0")).await {
                survivable(error.into())?;
            }
        }
        Ok(())
    }

    fn time_left(&self, engine: &Engine) -> Duration {
        self.lease.deadline.duration_since(engine.now()).unwrap_or_default()
    }

    /// Records a later deadline, before any job that needs it starts.
    pub async fn renew(
        &mut self,
        engine: &Engine,
        committer: &str,
        cx: Context<'_>,
    ) -> Result<(), spark::Error> {
        self.record(Lease::new(engine.now() + self.term, committer), cx).await
    }

    /// For when every job is known to be over, so that nobody waits for the deadline.
    async fn end_lease(&mut self, engine: &Engine, cx: Context<'_>) {
        // What stopped the commit, such as a full disk, may stop this too. Then only this proxy knows.
        if self.record(Lease::new(engine.now() - STRAGGLERS, &self.lease.committer), cx).await.is_err() {
            engine.note_ended(&self.table.name, Some(self.lease.clone()));
        }
    }

    async fn record(&mut self, lease: Lease, cx: Context<'_>) -> Result<(), spark::Error> {
        cx.run(&stage::set_properties(&self.stage(), &lease.properties())).await?;
        self.lease = lease;
        Ok(())
    }

    /// A query that fails says nothing of the partitions, so it never makes a finished one count as missing.
    pub async fn inspect(&self, cx: Context<'_>) -> Result<Inspection, Failure> {
        let mut tallies = self.tally(cx).await;
        if let Err(failure) = tallies {
            survivable(failure)?;
            catalog::refresh(&cx, &self.table.name).await?;
            tallies = self.tally(cx).await;
        }
        let (tallies, mut missing) = match tallies {
            Ok(tallies) => (tallies, Vec::new()),
            Err(failure) => self.tally_around_holes(survivable(failure)?, cx).await?,
        };
        missing.extend(self.differing(&tallies).map(|entry| entry.values.clone()));
        missing.sort();
        missing.dedup();
        Ok(Inspection { tallies, missing })
    }

    /// Hive deletes a partition's folder before it moves the new one in, and a table with such a hole
    /// cannot be read. `failure` is from the attempt to, and stands if there is no hole.
    async fn tally_around_holes(
        &self,
        failure: Failure,
        cx: Context<'_>,
    ) -> Result<(Tallies, Vec<Partition>), Failure> {
        let (table, mut rest) = (self.table, self.manifest.scope());
        let holes = survey::without_files(table, &rest, cx).await?;
        if holes.is_empty() {
            return Err(failure);
        }
        rest.retain(|partition| !holes.contains(partition));
        let [tallies] = measure(table, [Measure::scope(table, &rest)], Tasks::Many, cx).await?;
        Ok((tallies, holes))
    }

    /// An overwrite that succeeds refreshes its own session. After anything else, refresh first.
    async fn tally(&self, cx: Context<'_>) -> Result<Tallies, Failure> {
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

    fn differing(&self, now: &Tallies) -> impl Iterator<Item = &Entry> {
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
