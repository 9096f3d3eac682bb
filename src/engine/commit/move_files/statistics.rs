//! Clears or renews the catalog's row counts and statistics, which a commit makes stale.

use super::MoveFiles;
use crate::engine::Context;
use crate::engine::journal::FolderMoves;
use crate::plan::{moves, side_tables};
use crate::spark::{Error, Session, catalog};
use crate::table::{Partition, Storage};

/// A changed partition whose rows the catalog has counted.
pub(super) type Counted<'a> = (&'a FolderMoves, Storage);

impl MoveFiles<'_> {
    pub(super) async fn counted_partitions(&self, cx: Context<'_>) -> Result<Vec<Counted<'_>>, Error> {
        let table = self.table;
        let mut counted = Vec::new();
        let partitions = self.folders.chunk_by(|a, b| a.values == b.values).map(|same| &same[0]);
        for moves in
            partitions.filter(|it| table.is_hive() && table.is_partitioned() && !it.has_no_statistics)
        {
            let storage = catalog::partition(&cx, &table.name, &moves.values.clause(table)).await?;
            counted.extend(storage.filter(|it| it.has_row_count || it.has_hive_count).map(|it| (moves, it)));
        }
        Ok(counted)
    }

    /// Hive answers `count(*)` from its own count, which no statement of Spark's changes. Registering a partition anew
    /// removes the count. Fails only if a partition may be left unregistered.
    pub(super) async fn forget_hive_counts(
        &self,
        counted: &[Counted<'_>],
        cx: Context<'_>,
    ) -> Result<(), Error> {
        let stale =
            Vec::from_iter(counted.iter().filter(|(_, it)| it.has_hive_count).map(|(moves, _)| *moves));
        let count = stale.len();
        if self.register_anew(stale, cx).await? < count {
            cx.warn("Hive may answer count(*) from an old count of a changed partition. Run ANALYZE TABLE in Hive");
        }
        Ok(())
    }

    /// Renews the statistics wherever a write of Spark's would.
    pub(super) async fn renew_statistics(
        &self,
        counted: &[Counted<'_>],
        cx: Context<'_>,
    ) -> Result<(), Error> {
        let table = self.table;
        if table.is_counted && table.is_hive() && !table.is_partitioned() {
            // This changes nothing, but any ALTER makes the metastore forget that Hive's count of the rows is right.
            cx.run(&side_tables::unset_property(&table.name, "spark-dml-proxy.nothing")).await?;
        }
        if table.has_statistics {
            cx.run(&moves::renew_statistics(table, &Partition::default())).await?;
        }
        for (moves, _) in counted {
            cx.run(&moves::renew_statistics(table, &moves.values)).await?;
        }
        Ok(())
    }
}
