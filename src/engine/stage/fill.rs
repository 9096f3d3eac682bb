//! Writes the new rows to the stage, and explains a failure to write them.

use std::time::Duration;

use tokio::time::Instant;

use super::Staging;
use crate::engine::Context;
use crate::engine::settings::ChangedSettings;
use crate::engine::workspace::Target;
use crate::error::{Failure, FailureKind};
use crate::plan::file_properties::{Writer, required};
use crate::plan::{Spread, altered, directories, side_tables};
use crate::spark::{self, Error, Reason, Session};
use crate::table::{Partition, Table};

/// With this on, Spark drops the sort of a query whose rows it writes to several partitions (SPARK-44512).
const PLANNED_WRITE: &str = "spark.sql.optimizer.plannedWrite.enabled";

/// One way to write the stage's files.
#[derive(Default)]
pub struct Fill {
    writer: Option<Writer>,
    /// Empty if the stage gets no row.
    inserts: Vec<String>,
    spread: Option<Spread>,
    /// The INSERTs do not name their partition.
    is_dynamic: bool,
    has_no_checksums: bool,
}

impl Fill {
    /// Writes through `writer`, or else into the stage itself. The files mark the `required` columns as required.
    pub fn of_rows(
        table: &Table,
        staging: &Staging,
        spread: Option<Spread>,
        writer: Option<Writer>,
        required: &[String],
    ) -> Self {
        let is_dynamic = table.is_partitioned() && staging.only_partition(table).is_none();
        let rows = |partitions: &[Partition]| match spread {
            Some(spread @ Spread::Placed(_)) => {
                spread.apply(table, &staging.traced_query(partitions), is_dynamic)
            }
            Some(spread) => spread.apply(table, &staging.query(partitions), is_dynamic),
            None => staging.query(partitions),
        };
        Self::of(table, staging, spread, writer, |partitions| {
            required::query(table, required, rows(partitions))
        })
    }

    /// `query` selects the rows for the partitions that it is given.
    pub fn of(
        table: &Table,
        staging: &Staging,
        spread: Option<Spread>,
        writer: Option<Writer>,
        query: impl Fn(&[Partition]) -> String,
    ) -> Self {
        let only = staging.only_partition(table);
        let stage = table.stage();
        let insert = |batch| match (&writer, &only) {
            (Some(writer), _) => {
                side_tables::fill_with(table, &writer.name, only.as_ref(), &writer.values, &query(batch))
            }
            (None, Some(_)) => side_tables::fill_with(
                table,
                &stage,
                only.as_ref(),
                &side_tables::data_columns(table),
                &query(batch),
            ),
            (None, None) => side_tables::fill(&stage, &query(batch)),
        };
        let scope = staging.effects.scope();
        let is_hive = writer.as_ref().map_or(table.is_hive(), |it| it.is_hive);
        let inserts = side_tables::fill_batches(is_hive, &scope).map(insert).collect();
        Self {
            writer,
            inserts,
            spread,
            is_dynamic: table.is_partitioned() && only.is_none(),
            has_no_checksums: false,
        }
    }

    pub fn without_checksums(self, has_no_checksums: bool) -> Self {
        Self { has_no_checksums, ..self }
    }

    /// For EXPLAIN.
    pub fn statements(&self, table: &Table) -> Vec<String> {
        let Some(writer) = &self.writer else { return self.inserts.clone() };
        [&writer.create[..], &self.inserts, &[Writer::publish(table), side_tables::drop(&writer.name)]]
            .concat()
    }

    /// The stage must exist. `meanwhile` runs at the same time as the first INSERT. Returns how long the fill took.
    pub async fn run<T>(
        &self,
        target: &Target,
        staging: &Staging,
        meanwhile: impl Future<Output = Result<T, Failure>>,
        cx: Context<'_>,
    ) -> Result<(Duration, T), Failure> {
        let table = &target.table;
        let started = Instant::now();
        cx.note(format!("writing the new rows to {}", target.locked().stage()));
        let Some((first, rest)) = self.inserts.split_first() else {
            return Ok((Duration::ZERO, meanwhile.await?));
        };
        let mut settings = ChangedSettings::new(&target.settings);
        let filled = async {
            if self.is_dynamic && self.writer.as_ref().map_or(table.is_hive(), |writer| writer.is_hive) {
                settings.allow_dynamic_partitions(cx).await?;
            }
            if self.is_dynamic
                && matches!(self.spread, Some(Spread::ByFile | Spread::Bundled(_) | Spread::Placed(_)))
            {
                settings.set(PLANNED_WRITE, "false", cx).await?;
            }
            if self.spread.is_some_and(Spread::reads_files_apart) {
                settings.read_files_apart(cx).await?;
            }
            for statement in self.writer.iter().flat_map(|writer| &writer.create) {
                cx.uncancellable().run(statement).await?;
            }
            for (key, value) in directories::WITHOUT_CHECKSUMS.iter().filter(|_| self.has_no_checksums) {
                settings.set(key, value, cx).await?;
            }
            let (filled, outcome) = spark::run_during(&cx, first, meanwhile).await;
            filled?;
            if outcome.is_ok() {
                for statement in rest.iter().chain(&self.writer.as_ref().map(|_| Writer::publish(table))) {
                    cx.run(statement).await?;
                }
            }
            Ok::<_, Error>(outcome.map(|outcome| (started.elapsed(), outcome)))
        };
        let filled = filled.await;
        settings.restore(cx).await;
        let error = match filled {
            Ok(outcome) => return outcome,
            Err(error) => error,
        };
        let is_too_long = error.is(Reason::ValueTooLong);
        let failure = Failure::from(error);
        if !is_too_long || failure.kind != FailureKind::Failed {
            return Err(failure);
        }
        let query = altered::too_long_query(table, &staging.all_rows_query());
        let row = cx.run(&query).await.ok().and_then(|mut rows| rows.pop());
        Err(row.map_or(failure, |row| altered::too_long(table, &row).into()))
    }
}

/// The failure for a stage that does not read back as what was selected. It names the cause, if a query finds it.
pub async fn altered_values(table: &Table, staging: &Staging, cx: Context<'_>) -> Failure {
    let rows = cx.run(&altered::query(table, &staging.all_rows_query())).await;
    altered::refusal(table, &rows.unwrap_or_default()).into()
}
