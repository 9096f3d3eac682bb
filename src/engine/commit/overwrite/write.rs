//! Overwrites the missing partitions, a batch at a time.

use super::Overwrite;
use crate::engine::Context;
use crate::engine::commit::CommitLease;
use crate::engine::settings::ChangedSettings;
use crate::plan::overwrite;
use crate::spark::{Bounds, Error, Session};

/// A job publishes whatever lies in `_temporary/<this number>`. The default is 0 for all jobs, so a job would publish
/// the files of a dead job too.
const JOB_ATTEMPT: &str = "mapreduce.job.application.attempt.id";
const SERVER_TIMEOUT: &str = "spark.sql.thriftServer.queryTimeout";

/// Why a pass over the missing partitions did not get to its end.
pub(super) struct Interruption {
    pub error: Error,
    /// The next try sends smaller statements, so it may get further.
    pub has_shrunk: bool,
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self { error, has_shrunk: false }
    }
}

impl Overwrite<'_> {
    pub(super) async fn write_missing(
        &mut self,
        lease: &mut CommitLease<'_>,
        settings: &mut ChangedSettings,
        cx: Context<'_>,
    ) -> Result<(), Interruption> {
        // Each job of a Hive serde has its own folder already.
        if !self.table.is_read_by_serde() {
            let positive_int = uuid::Uuid::new_v4().as_fields().0 >> 2 | 1;
            settings.set(JOB_ATTEMPT, &positive_int.to_string(), cx).await?;
        }
        let is_partitioned = self.table.is_partitioned();
        let mut done = 0;
        while let batch @ [_, ..] = self.batches.first(&self.missing[done..]) {
            cx.note(match is_partitioned {
                true => format!("{done} of {} partitions done", self.missing.len()),
                false => "overwriting the table".into(),
            });
            if let Some(statement) = overwrite::before_write(self.table) {
                cx.run(&statement).await?;
            }
            let bounds = Bounds { deadline: Some(lease.next_deadline(cx).await?), ..Bounds::default() };
            let statement = overwrite::packed_statement(self.table, batch, &self.batches.packing);
            match cx.run_within(&statement, bounds).await {
                Err(Error::Stopped) => return Err(self.after_stop(batch.len(), lease, settings, cx).await),
                written => written?,
            };
            done += batch.len();
        }
        if is_partitioned {
            cx.note(format!("{done} of {done} partitions done"));
        }
        Ok(())
    }

    /// After a statement with this many `partitions` was stopped, gives the next statement less to do, or else more
    /// time.
    async fn after_stop(
        &mut self,
        partitions: usize,
        lease: &mut CommitLease<'_>,
        settings: &mut ChangedSettings,
        cx: Context<'_>,
    ) -> Interruption {
        // The packing may have left the statement too few tasks.
        self.batches.packing.clear();
        if partitions > 1 {
            self.batches.max_partitions = Some(partitions / 2);
        } else if lease.has_run_out() {
            lease.term = lease.term.saturating_mul(2);
        } else if settings.original.get(SERVER_TIMEOUT).is_some() {
            // The table may be empty by now, and the commit has its own deadline, so Spark's timeout is turned off. If
            // the SET fails, the next round fails too.
            let _ = settings.set(SERVER_TIMEOUT, "0", cx).await;
        }
        Interruption { error: Error::Stopped, has_shrunk: partitions > 1 }
    }
}
