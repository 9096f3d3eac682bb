//! Compares the partitions and the stage with what the manifest says of them.

use super::Overwrite;
use crate::engine::checksums::measure;
use crate::engine::commit::method::unless_unavailable;
use crate::engine::{Context, scope_files};
use crate::error::Failure;
use crate::plan::{Measure, Tallies, Tasks};
use crate::spark::{Session, catalog};
use crate::table::Partition;

impl Overwrite<'_> {
    /// A failed query says nothing of the partitions, so it never makes a finished partition count as missing.
    pub(super) async fn find_missing(&self, cx: Context<'_>) -> Result<(Tallies, Vec<Partition>), Failure> {
        let mut tallies = self.tally(cx).await;
        if let Err(failure) = tallies {
            unless_unavailable(failure)?;
            catalog::refresh(&cx, &self.table.name).await?;
            tallies = self.tally(cx).await;
        }
        let (tallies, mut missing) = match tallies {
            Ok(tallies) => (tallies, Vec::new()),
            Err(failure) => self.tally_around_holes(unless_unavailable(failure)?, cx).await?,
        };
        missing.extend(self.differing(&tallies));
        missing.sort();
        missing.dedup();
        Ok((tallies, missing))
    }

    /// Fails unless the stage still has the missing partitions as they were sealed.
    pub(super) async fn check_stage(&self, cx: Context<'_>) -> Result<(), Failure> {
        catalog::refresh(&cx, &self.table.stage()).await?;
        let [staged] = measure(self.table, [Measure::stage(self.table)], self.batches.tasks, cx).await?;
        if self.differing(&staged).iter().any(|partition| self.missing.contains(partition)) {
            return Err(Failure::unrecoverable(
                "the stage no longer has the checksum that it was sealed with.",
            ));
        }
        Ok(())
    }

    /// After an inspection, fails if writing the missing partitions would destroy rows that came from elsewhere.
    pub(super) async fn check_no_foreign_rows(&self, cx: Context<'_>) -> Result<(), Failure> {
        let partial = self.partitions_where(|change| {
            let tally = self.tallies.of(&change.values);
            tally.rows > 0 && tally != change.before && tally != change.after
        });
        if partial.is_empty() {
            return Ok(());
        }
        catalog::refresh(&cx, &self.table.stage()).await?;
        if cx.value(&Measure::strays(self.table, &partial)).await? == "0" {
            return Ok(());
        }
        Err(Failure::unrecoverable(
            "it holds rows that are neither all of the old ones nor in the stage, perhaps from a write that bypassed the proxy.",
        ))
    }

    pub(super) async fn is_untouched(&self, cx: Context<'_>) -> bool {
        let as_before =
            |now: Tallies| self.changes.iter().all(|change| now.of(&change.values) == change.before);
        catalog::refresh(&cx, &self.table.name).await.is_ok() && self.tally(cx).await.is_ok_and(as_before)
    }

    /// Only a successful overwrite refreshes the session's file listing. After anything else, refresh before calling
    /// this.
    pub(super) async fn tally(&self, cx: Context<'_>) -> Result<Tallies, Failure> {
        let [now] =
            measure(self.table, [Measure::scope(self.table, &self.scope())], self.batches.tasks, cx).await?;
        Ok(now)
    }

    /// Hive deletes a partition's folder before it moves the new folder in, and a table with such a hole cannot be
    /// read. `failure` is the error from reading the table, and is returned if there is no hole.
    async fn tally_around_holes(
        &self,
        failure: Failure,
        cx: Context<'_>,
    ) -> Result<(Tallies, Vec<Partition>), Failure> {
        let holes = scope_files::without_files(self.table, &self.scope(), cx).await?;
        if holes.is_empty() {
            return Err(failure);
        }
        let rest = self.partitions_where(|change| !holes.contains(&change.values));
        let [tallies] = measure(self.table, [Measure::scope(self.table, &rest)], Tasks::Many, cx).await?;
        Ok((tallies, holes))
    }
}
