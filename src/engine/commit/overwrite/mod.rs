//! Commits by `INSERT OVERWRITE` of each changed partition, and verifies by checksum. A part is a partition.

mod batches;
mod control_partitions;
mod inspect;
mod instructions;
mod rounds;
mod write;

use async_trait::async_trait;

use self::batches::{Batches, PARTITIONS_PER_STATEMENT};
use super::{Aftermath, Authority, CommitLease, CommitMethod, Ending};
use crate::engine::Context;
use crate::engine::journal::{Change, PartitionChange};
use crate::engine::scope_files::ScopeFiles;
use crate::engine::settings::ChangedSettings;
use crate::error::{Failure, FailureKind};
use crate::plan::{Measure, Tallies, overwrite};
use crate::spark::{self, Session, catalog, query};
use crate::table::{Partition, Table};

pub struct Overwrite<'a> {
    table: &'a Table,
    changes: Vec<PartitionChange>,
    control_partitions: Vec<String>,
    authority: Authority,
    batches: Batches,
    missing: Vec<Partition>,
    /// From the last inspection.
    tallies: Tallies,
}

impl<'a> Overwrite<'a> {
    /// `full_file` is the size of a full data file, in bytes.
    pub fn new(
        table: &'a Table,
        changes: Vec<PartitionChange>,
        scope: &ScopeFiles<'_>,
        full_file: u64,
    ) -> Self {
        let batches = Batches::new(table, scope, &changes, full_file);
        let control_partitions = scope.surroundings.control_partitions.clone();
        Self { batches, ..Self::resume(table, changes, control_partitions, Authority::Automatic) }
    }

    pub(super) fn resume(
        table: &'a Table,
        changes: Vec<PartitionChange>,
        mut control_partitions: Vec<String>,
        authority: Authority,
    ) -> Self {
        // An operator has already seen what is wrong outside the scope, so the control partitions are not checked.
        control_partitions.retain(|_| authority == Authority::Automatic);
        let missing = changes.iter().map(|change| change.values.clone()).collect();
        Self {
            table,
            changes,
            control_partitions,
            authority,
            batches: Batches::default(),
            missing,
            tallies: Tallies::default(),
        }
    }

    pub fn change(&self) -> Change {
        Change::Overwrite {
            partitions: self.changes.clone(),
            control_partitions: self.control_partitions.clone(),
        }
    }

    /// Before the seal: has Spark plan the commit's statements, unless one like them has run already. A metastore can
    /// accept the filter for several partitions and still fail on the filter for one.
    pub async fn rehearse(&self, scope: &ScopeFiles<'_>, cx: Context<'_>) -> Result<(), spark::Error> {
        query::rehearse(&cx, &overwrite::statement(self.table, self.batches.first(&self.missing))).await?;
        if self.missing != scope.partitions {
            let verify = [Measure::scope(self.table, &self.missing)];
            query::rehearse(&cx, &Measure::query(self.table, &verify, self.batches.tasks)).await?;
        }
        Ok(())
    }

    /// For EXPLAIN: what the commit would run.
    pub async fn statements(&self, cx: Context<'_>) -> Result<Vec<String>, spark::Error> {
        let mut statements = Vec::from_iter(overwrite::set_statements(self.table));
        statements.push(overwrite::statement(self.table, &self.scope()));
        statements.extend(self.drops(usize::MAX, cx).await?);
        Ok(statements)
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

    /// The statements that drop the emptied partitions. A partition stays if its DROP could match another partition
    /// too.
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

    async fn inspect(&mut self, cx: Context<'_>) -> Result<(), Failure> {
        self.missing = self.scope();
        (self.tallies, self.missing) = self.find_missing(cx).await?;
        control_partitions::check(self.table, &self.control_partitions, cx).await
    }

    async fn check_resumable(&self, cx: Context<'_>) -> Result<(), Failure> {
        if self.authority == Authority::Automatic {
            self.check_no_foreign_rows(cx).await?;
        }
        self.check_stage(cx).await
    }

    async fn complete(
        &mut self,
        lease: &mut CommitLease<'_>,
        settings: &mut ChangedSettings,
        cx: Context<'_>,
    ) -> Result<Ending, Failure> {
        self.rounds(lease, settings, cx).await.map(|()| Ending::Committed)
    }

    async fn aftermath(&self, failure: &Failure, cx: Context<'_>) -> Aftermath {
        if failure.kind == FailureKind::Unavailable {
            return Aftermath::WillComplete;
        } else if failure.is_harm_elsewhere() {
            return Aftermath::Fenced(failure.clone());
        } else if failure.kind != FailureKind::Cancelled && self.is_untouched(cx).await {
            return Aftermath::Untouched;
        }
        match self.check_stage(cx).await {
            Err(damage) if matches!(damage.kind, FailureKind::Fenced | FailureKind::Failed) => {
                Aftermath::Fenced(damage)
            }
            _ => Aftermath::WillComplete,
        }
    }

    /// A reader that had listed an emptied partition would miss its folder, so this is done while readers wait.
    async fn tidy(&self, cx: Context<'_>) -> Result<(), spark::Error> {
        let dropped = async {
            for statement in self.drops(PARTITIONS_PER_STATEMENT, cx).await? {
                cx.run(&statement).await?;
            }
            Ok::<_, spark::Error>(())
        };
        if let Err(error) = dropped.await {
            cx.note(format!("emptied partitions stay registered. {}", error.for_log()));
        }
        Ok(())
    }

    fn instructions(&self) -> String {
        instructions::comment(self.table, &self.scope())
    }

    async fn report(&mut self, cx: Context<'_>) -> Result<Vec<String>, Failure> {
        instructions::report(self.table, &self.changes, &self.scope(), cx).await
    }
}
