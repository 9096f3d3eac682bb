//! Commits by `INSERT OVERWRITE` of each changed partition, and verifies by checksum. A part is a partition.

mod batches;
mod inspect;
mod instructions;
mod witnesses;
mod write;

use async_trait::async_trait;

use self::batches::{Batches, PARTITIONS_PER_STATEMENT};
use super::{CommitLease, CommitMethod, Interruption};
use crate::engine::Context;
use crate::engine::checksums::measure;
use crate::engine::journal::PartitionChange;
use crate::engine::scope_files::ScopeFiles;
use crate::engine::settings::SessionSettings;
use crate::error::Failure;
use crate::plan::{Measure, Tallies, overwrite};
use crate::spark::{self, Session, catalog, query};
use crate::table::{Partition, SideTable, Table};

pub struct Overwrite<'a> {
    table: &'a Table,
    changes: Vec<PartitionChange>,
    witnesses: Vec<String>,
    batches: Batches,
    missing: Vec<Partition>,
    /// From the last inspection.
    tallies: Tallies,
}

impl<'a> Overwrite<'a> {
    pub fn new(
        table: &'a Table,
        changes: Vec<PartitionChange>,
        witnesses: Vec<String>,
        files: Option<(&ScopeFiles<'_>, u64)>,
    ) -> Self {
        let batches = files.map(|(scope, full_file)| Batches::new(table, scope, &changes, full_file));
        let mut overwrite = Self {
            table,
            changes,
            witnesses,
            batches: batches.unwrap_or_default(),
            missing: Vec::new(),
            tallies: Tallies::default(),
        };
        overwrite.missing = overwrite.scope();
        overwrite
    }

    fn partitions_where(&self, is_wanted: impl Fn(&PartitionChange) -> bool) -> Vec<Partition> {
        self.changes.iter().filter(|change| is_wanted(change)).map(|change| change.values.clone()).collect()
    }

    fn scope(&self) -> Vec<Partition> {
        self.partitions_where(|_| true)
    }

    /// The partitions that do not hold their new rows, going by `tallies`.
    fn differing(&self, tallies: &Tallies) -> Vec<Partition> {
        self.partitions_where(|change| tallies.of(&change.values) != change.after)
    }

    /// The statements that drop the emptied partitions, as far as that takes no other along.
    async fn drops(&self, per_statement: usize, cx: Context<'_>) -> Result<Vec<String>, spark::Error> {
        let mut emptied = self.partitions_where(|change| change.after.rows == 0 && !change.own_location);
        if !self.table.is_partitioned() {
            emptied.clear();
        } else if !emptied.iter().all(Partition::is_literal) {
            let names = catalog::partition_names(&cx, &self.table.name).await?;
            emptied
                .retain(|partition| partition.is_literal() || partition.is_alone_among(self.table, &names));
        }
        Ok(emptied.chunks(per_statement).map(|batch| overwrite::drop_partitions(self.table, batch)).collect())
    }
}

#[async_trait]
impl CommitMethod for Overwrite<'_> {
    fn missing(&self) -> usize {
        self.missing.len()
    }

    /// A metastore can fail on the filter for one partition, and take the filter for several.
    async fn rehearse(&self, scope: &ScopeFiles<'_>, cx: Context<'_>) -> Result<(), spark::Error> {
        query::rehearse(&cx, &overwrite::statement(self.table, self.batches.first(&self.missing))).await?;
        if self.missing != scope.partitions {
            let verify = [Measure::scope(self.table, &self.missing)];
            query::rehearse(&cx, &Measure::query(self.table, &verify, self.batches.tasks)).await?;
        }
        Ok(())
    }

    async fn inspect(&mut self, cx: Context<'_>) -> Result<(), Failure> {
        self.missing = self.scope();
        (self.tallies, self.missing) = self.find_missing(cx).await?;
        witnesses::check(self.table, &self.witnesses, cx).await
    }

    async fn apply(
        &mut self,
        lease: &mut CommitLease<'_>,
        settings: &mut SessionSettings,
        cx: Context<'_>,
    ) -> Result<(), Interruption> {
        self.write_missing(lease, settings, cx).await
    }

    async fn check_stage(&self, cx: Context<'_>) -> Result<(), Failure> {
        catalog::refresh(&cx, &self.table.name.side_table(SideTable::Stage)).await?;
        let [staged] = measure(self.table, [Measure::stage(self.table)], self.batches.tasks, cx).await?;
        if self.differing(&staged).iter().any(|partition| self.missing.contains(partition)) {
            return Err(Failure::unrecoverable(
                "the stage no longer has the checksum that it was sealed with.",
            ));
        }
        Ok(())
    }

    async fn check_no_foreign_rows(&self, cx: Context<'_>) -> Result<(), Failure> {
        let partial = self.partitions_where(|change| {
            let tally = self.tallies.of(&change.values);
            tally.rows > 0 && tally != change.before && tally != change.after
        });
        if partial.is_empty() {
            return Ok(());
        }
        catalog::refresh(&cx, &self.table.name.side_table(SideTable::Stage)).await?;
        if cx.value(&Measure::strays(self.table, &partial)).await? == "0" {
            return Ok(());
        }
        Err(Failure::unrecoverable(
            "it holds rows that are neither all of the old ones nor in the stage, perhaps from a write that bypassed the proxy.",
        ))
    }

    async fn is_untouched(&self, cx: Context<'_>) -> bool {
        let as_before =
            |now: Tallies| self.changes.iter().all(|change| now.of(&change.values) == change.before);
        catalog::refresh(&cx, &self.table.name).await.is_ok() && self.tally(cx).await.is_ok_and(as_before)
    }

    /// A reader that had listed an emptied partition would miss its folder, so this is done while readers wait.
    async fn tidy(&self, cx: Context<'_>) -> Result<(), spark::Error> {
        for statement in self.drops(PARTITIONS_PER_STATEMENT, cx).await? {
            cx.run(&statement).await?;
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<&'static str> {
        overwrite::side_effects(self.table).collect()
    }

    async fn statements(&self, cx: Context<'_>) -> Result<Vec<String>, spark::Error> {
        let settings = overwrite::set_statements(self.table).collect();
        Ok([
            settings,
            vec![overwrite::statement(self.table, &self.scope())],
            self.drops(usize::MAX, cx).await?,
        ]
        .concat())
    }

    fn instructions(&self) -> String {
        instructions::comment(self.table, &self.scope())
    }

    async fn report(&self, cx: Context<'_>) -> Result<Vec<String>, Failure> {
        instructions::report(self.table, &self.changes, &self.scope(), cx).await
    }
}
