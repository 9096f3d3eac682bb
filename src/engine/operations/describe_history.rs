//! DESCRIBE HISTORY: the versions of a table, newest first.

use async_trait::async_trait;

use crate::engine::history::{self, records};
use crate::engine::journal::Version;
use crate::engine::side_tables::LockedTable;
use crate::engine::{Answer, Context, Engine, Job};
use crate::error::Failure;
use crate::lock::{Footprint, Role};
use crate::plan;
use crate::spark::{Session, catalog, query};
use crate::table::TableName;
use crate::telemetry::Step;
use crate::wire::answers::{Column, Values};

/// All rows are sent in one batch.
const MAX_ROWS: u64 = 10_000;

pub struct DescribeHistory {
    pub table: TableName,
    pub limit: Option<u64>,
}

struct HistoryRow {
    version: Version,
    /// The version's time, as the session shows a TIMESTAMP.
    timestamp: String,
    is_restorable: bool,
}

#[async_trait]
impl Job for DescribeHistory {
    async fn run(&self, engine: &Engine, cx: Context<'_>) -> Result<Answer, Failure> {
        Ok(Answer::of_columns(columns(&read(engine, &self.table, self.limit, cx).await?)))
    }
}

async fn read(
    engine: &Engine,
    name: &TableName,
    limit: Option<u64>,
    cx: Context<'_>,
) -> Result<Vec<HistoryRow>, Failure> {
    let footprint = Footprint { reads: vec![name.into()], ..Footprint::default() };
    let hold = engine.locks().request(Role::Relayed, footprint, cx.holder("DESCRIBE HISTORY", name));
    engine.acquire(&*hold, cx).await?;
    let cx = LockedTable::new(engine, &*hold, name).context(cx).at(Step::Probe);
    query::rehearse(&cx, &format!("SELECT * FROM {}", name.sql())).await?;
    let table = catalog::plain_table(&cx, name).await??;
    let retention = history::retention(engine, &table)?;
    let history = match retention {
        Some(retention) => history::view(engine, &table, retention, cx).await?,
        None => history::of(&table, cx).await?.ok_or_else(|| history::is_off(name))?,
    };
    let count = limit.unwrap_or(u64::MAX);
    let latest = history.latest();
    if count.min(latest + 1) > MAX_ROWS {
        cx.warn(format!("only the latest {MAX_ROWS} versions are listed"));
    }
    let versions =
        records::read(&history, (latest + 1).saturating_sub(count.min(MAX_ROWS))..=latest, cx).await?;
    if versions.is_empty() {
        return Ok(Vec::new());
    }
    let times =
        cx.run(&plan::history::times_query(versions.iter().rev().map(|version| version.time))).await?;
    // A RESTORE undoes every later version, so each later version must fit the table too.
    let mut fits = true;
    let row = |(version, time): (Version, Option<String>)| {
        fits &= plan::history::shape(&table, version.shape.0) == version.shape.1;
        let is_restorable = fits && retention.is_some() && history.can_restore(version.number);
        HistoryRow { is_restorable, timestamp: time.unwrap_or_default(), version }
    };
    Ok(versions.into_iter().rev().zip(times.into_iter().flatten()).map(row).collect())
}

fn columns(rows: &[HistoryRow]) -> Vec<Column> {
    let versions = || rows.iter().map(|row| &row.version);
    vec![
        Column::integers("version", versions().map(|it| it.number)),
        Column {
            name: "timestamp",
            values: Values::Timestamps(rows.iter().map(|it| Some(it.timestamp.clone())).collect()),
        },
        Column::texts("user", versions().map(|it| it.user.clone())),
        Column::texts("operation", versions().map(|it| it.operation.clone())),
        Column::integers("num_updated_rows", versions().map(|it| it.rows[0])),
        Column::integers("num_deleted_rows", versions().map(|it| it.rows[1])),
        Column::integers("num_inserted_rows", versions().map(|it| it.rows[2])),
        Column::integers("files_added", versions().map(|it| it.added[0])),
        Column::integers("bytes_added", versions().map(|it| it.added[1])),
        Column::integers("files_removed", versions().map(|it| it.removed[0])),
        Column::integers("bytes_removed", versions().map(|it| it.removed[1])),
        Column::integers("restored_version", versions().map(|it| it.restored)),
        Column::texts("audit_id", versions().map(|it| it.id.clone())),
        Column {
            name: "restorable",
            values: Values::Flags(rows.iter().map(|it| it.is_restorable).collect()),
        },
    ]
}
