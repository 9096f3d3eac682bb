//! The Stage step: write the new rows beside the table, and say why where they cannot be.

use std::time::Duration;

use tokio::time::Instant;

use super::{Rewrite, Staging, form};
use crate::engine::Context;
use crate::error::{Failure, FailureKind};
use crate::plan::file_properties::{Writer, required};
use crate::plan::{Spread, altered, side_tables};
use crate::spark::Session;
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
    /// Its statements do not name their partition.
    is_dynamic: bool,
    has_no_checksums: bool,
}

impl Fill {
    /// Through `writer`, or else the stage itself. The `required` columns are marked so in the files.
    pub(super) fn of_rows(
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

    /// `query` selects what is written to some partitions.
    pub(super) fn of(
        table: &Table,
        staging: &Staging,
        spread: Option<Spread>,
        writer: Option<Writer>,
        query: impl Fn(&[Partition]) -> String,
    ) -> Self {
        let (only, stage) = (staging.only_partition(table), table.stage());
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
        let (scope, is_hive) =
            (staging.effects.scope(), writer.as_ref().map_or(table.is_hive(), |it| it.is_hive));
        let inserts = side_tables::fill_batches(is_hive, &scope).map(insert).collect();
        Self {
            writer,
            inserts,
            spread,
            is_dynamic: table.is_partitioned() && only.is_none(),
            has_no_checksums: false,
        }
    }

    pub(super) fn without_checksums(self, has_no_checksums: bool) -> Self {
        Self { has_no_checksums, ..self }
    }

    /// For EXPLAIN.
    pub fn statements(&self, table: &Table) -> Vec<String> {
        let Some(writer) = &self.writer else { return self.inserts.clone() };
        [&writer.create[..], &self.inserts, &[Writer::publish(table), side_tables::drop(&writer.name)]]
            .concat()
    }

    /// Runs once the stage exists, with `meanwhile` beside the first INSERT. Returns how long it took.
    pub(super) async fn run<T>(
        &self,
        rewrite: &Rewrite<'_>,
        staging: &Staging,
        meanwhile: impl Future<Output = Result<T, Failure>>,
        cx: Context<'_>,
    ) -> Result<(Duration, T), Failure> {
        let (table, started) = (rewrite.table, Instant::now());
        cx.note(format!("writing the new rows to {}", rewrite.locked.stage()));
        let Some((first, rest)) = self.inserts.split_first() else {
            return Ok((Duration::ZERO, meanwhile.await?));
        };
        let mut settings = rewrite.settings.for_one_step();
        let filled = async {
            if self.is_dynamic && self.writer.as_ref().map_or(table.is_hive(), |writer| writer.is_hive) {
                settings.allow_dynamic_partitions(cx).await?;
            }
            if self.is_dynamic && matches!(self.spread, Some(Spread::ByFile | Spread::Placed(_))) {
                settings.set(PLANNED_WRITE, "false", cx).await?;
            }
            if self.spread == Some(Spread::ByFile) {
                settings.read_files_apart(cx).await?;
            }
            for statement in self.writer.iter().flat_map(|writer| &writer.create) {
                cx.uncancellable().run(statement).await?;
            }
            if self.has_no_checksums {
                form::write_no_checksums(&mut settings, cx).await?;
            }
            let (filled, outcome) = cx.run_during(first, meanwhile).await;
            let outcome = filled.map(|_| outcome)??;
            for statement in rest.iter().chain(&self.writer.as_ref().map(|_| Writer::publish(table))) {
                cx.run(statement).await?;
            }
            Ok::<_, Failure>((started.elapsed(), outcome))
        };
        let filled = filled.await;
        settings.restore(cx).await;
        match filled {
            Err(failure)
                if failure.kind == FailureKind::Failed
                    && failure.message.contains("type length limitation") =>
            {
                let query = altered::too_long_query(table, &staging.query(&staging.effects.scope()));
                let row = cx.run(&query).await.ok().and_then(|mut rows| rows.pop());
                Err(row.map_or(failure, |row| altered::too_long(table, &row).into()))
            }
            filled => filled,
        }
    }
}

/// For a stage that does not read back as what was selected. That stands even if its cause cannot be had.
pub(super) async fn altered_values(table: &Table, staging: &Staging, cx: Context<'_>) -> Failure {
    let rows = cx.run(&altered::query(table, &staging.query(&staging.effects.scope()))).await;
    altered::refusal(table, &rows.unwrap_or_default()).into()
}
