//! Finds the partitions that do not hold the stage's rows.

use super::Overwrite;
use crate::engine::checksums::measure;
use crate::engine::commit::unless_unavailable;
use crate::engine::{Context, scope_files};
use crate::error::Failure;
use crate::plan::{Measure, Tallies, Tasks};
use crate::spark::catalog;
use crate::table::Partition;

impl Overwrite<'_> {
    /// A query that fails says nothing of the partitions, so it never makes a finished one count as missing.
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

    /// An overwrite that succeeds refreshes its own session. After anything else, refresh first.
    pub(super) async fn tally(&self, cx: Context<'_>) -> Result<Tallies, Failure> {
        let [now] =
            measure(self.table, [Measure::scope(self.table, &self.scope())], self.batches.tasks, cx).await?;
        Ok(now)
    }

    /// Hive deletes a partition's folder before it moves the new one in, and a table with such a hole
    /// cannot be read. `failure` is from the attempt to, and stands if there is no hole.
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
