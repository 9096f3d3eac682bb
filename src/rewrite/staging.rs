//! The Stage step: write the rows that the scope should hold beside the table.

use super::analyse::Analysis;
use super::companions::Keeper;
use super::survey::Survey;
use super::{Context, Failure, manifest, settings};
use crate::plan::{Changes, Effects, Partition, stage};
use crate::spark::{Borrowed, Session, Settings, catalog};
use crate::sql::{Companion, Table, TableName, Type};

const SYNTAX_ERROR: &str = "42601";

/// Where the stage's rows come from.
pub(super) struct NewRows<'a> {
    pub changes: &'a Changes,
    /// The partitions whose outcomes are stored, if some values are not deterministic.
    pub stored_origins: Option<Vec<Partition>>,
}

impl NewRows<'_> {
    pub fn query(&self, scope: &[Partition], partitions: &[Partition]) -> String {
        match &self.stored_origins {
            Some(origins) => self.changes.stored_rows_query(origins, partitions),
            None => self.changes.rows_query(scope, partitions),
        }
    }

    /// The statements that fill the stage.
    pub fn fills(&self, table: &Table, scope: &[Partition]) -> Vec<String> {
        if let Some(partition) = self.only_partition(table, scope) {
            return vec![stage::fill_partition(table, partition, &self.query(scope, scope))];
        }
        let name = table.name.companion(Companion::Stage);
        stage::fill_batches(table, scope).map(|batch| stage::fill(&name, &self.query(scope, batch))).collect()
    }

    /// A row with an assigned partition value goes where that says, so that one astray is noticed.
    fn only_partition<'p>(&self, table: &Table, scope: &'p [Partition]) -> Option<&'p Partition> {
        scope.first().filter(|_| scope.len() == 1 && table.is_partitioned() && !self.changes.moves_rows())
    }
}

pub(super) struct Stager<'a> {
    keeper: Keeper<'a>,
    table: &'a Table,
    found: &'a Settings,
    /// The companions that exist, or may.
    made: Vec<TableName>,
}

impl<'a> Stager<'a> {
    pub fn new(keeper: Keeper<'a>, table: &'a Table, found: &'a Settings) -> Self {
        Self { keeper, table, found, made: Vec::new() }
    }

    /// The stage comes first.
    pub fn made(&self) -> Vec<TableName> {
        self.made.iter().rev().cloned().collect()
    }

    /// Reads a MERGE's source once, and has the plan read the copy.
    pub async fn copy_source(&mut self, analysis: &mut Analysis, cx: Context<'_>) -> Result<(), Failure> {
        let Some((source, columns)) = &analysis.source else { return Ok(()) };
        cx.note("reading the source");
        let has_times = columns.iter().any(|column| column.ty.has_atom(&Type::is_temporal));
        self.scratch(Companion::Source, &source.stored_query(columns), has_times, cx).await?;
        analysis.changes.read_source_from(source.stored(columns));
        Ok(())
    }

    /// Evaluates the assigned values once for all, and returns what they really change.
    pub async fn store_outcomes(
        &mut self,
        changes: &Changes,
        origins: &[Partition],
        cx: Context<'_>,
    ) -> Result<Effects, Failure> {
        cx.note("computing the new values once");
        let table = self.table;
        let has_times = table.columns.iter().any(|column| column.ty.has_atom(&Type::is_temporal));
        let name = self.scratch(Companion::Rows, &changes.outcomes_query(origins), has_times, cx).await?;
        let query = Effects::query(table, &format!("SELECT * FROM {}", name.sql()));
        Ok(Effects::read(table, &cx.run(&query).await?)?)
    }

    pub async fn stage(
        &mut self,
        rows: &NewRows<'_>,
        survey: &Survey<'_>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let table = self.table;
        let [create, for_older_spark] = stage::create(table, &manifest::open_mark(cx.id, &table.name));
        let name = match self.create(Companion::Stage, &create, cx).await {
            Err(failure) if failure.sql_state == SYNTAX_ERROR => {
                self.create(Companion::Stage, &for_older_spark, cx).await?
            }
            created => created?,
        };
        // The session may still have cached an earlier stage that another session dropped.
        let (refreshed, stage) =
            tokio::join!(biased; catalog::refresh(&cx, &name), catalog::table(&cx, &name));
        let stage = refreshed.and(stage)?.ok_or_else(|| Failure::conflict(&name, "was dropped"))?;
        survey.folders.check_stage(&stage.storage.location)?;
        cx.note(format!("writing the new rows to {name}"));
        let mut borrowed = Borrowed::default();
        let filled = async {
            if table.is_hive()
                && table.is_partitioned()
                && rows.only_partition(table, &survey.scope).is_none()
            {
                settings::allow_dynamic_partitions(&cx, self.found, &mut borrowed).await?;
            }
            for fill in rows.fills(table, &survey.scope) {
                cx.run(&fill).await?;
            }
            Ok(())
        };
        let filled: Result<(), Failure> = filled.await;
        settings::restore(borrowed, cx).await;
        filled?;
        survey.check_stage_is_outside(&stage.storage.location, cx).await
    }

    async fn scratch(
        &mut self,
        kind: Companion,
        query: &str,
        has_times: bool,
        cx: Context<'_>,
    ) -> Result<TableName, Failure> {
        let mark = manifest::open_mark(cx.id, &self.table.name);
        let name = self
            .create(kind, &stage::create_scratch(&self.table.name.companion(kind), query, &mark), cx)
            .await?;
        let mut borrowed = Borrowed::default();
        let filled = async {
            if has_times {
                settings::write_times_exactly(&cx, self.found, &mut borrowed).await?;
            }
            Ok(cx.run(&stage::fill(&name, query)).await?)
        };
        let filled = filled.await;
        settings::restore(borrowed, cx).await;
        filled.map(|_| name)
    }

    async fn create(&mut self, kind: Companion, sql: &str, cx: Context<'_>) -> Result<TableName, Failure> {
        if cx.is_cancelled() {
            return Err(Failure::cancelled());
        }
        let name = self.table.name.companion(kind);
        if !self.made.contains(&name) {
            self.made.push(name.clone());
        }
        self.keeper.create(self.table, kind, sql, cx).await.map(|()| name)
    }
}
