//! Runs DDL on a table with history as it came, and has the history follow.

use std::time::Duration;

use crate::engine::history::{self, vacuum};
use crate::engine::journal::stored::history as stored;
use crate::engine::journal::{History, LockedTable, trust};
use crate::engine::{Context, Engine, recovery, rights};
use crate::error::Failure;
use crate::lock::Footprint;
use crate::plan::side_tables;
use crate::spark::{Reason, Session, catalog, query};
use crate::sql::Unrecorded;
use crate::table::{TableName, TablePattern};
use crate::telemetry::Step;

pub struct DdlRequest {
    pub text: String,
    pub table: TableName,
    pub effect: Effect,
}

pub enum Effect {
    Drop,
    Rename(TableName),
    /// It turns history on or off, or changes its retention.
    Switch,
    /// By this operation files leave the table, and are not kept.
    Unrecorded(Unrecorded),
    /// It drops the history's own table.
    DropHistory,
    /// It drops the table's schema, with the histories of all that match its name.
    DropSchema,
}

pub async fn run(
    engine: &Engine,
    DdlRequest { text, table, effect }: &DdlRequest,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let writes = match effect {
        Effect::Rename(new) => vec![table.into(), new.into()],
        Effect::DropSchema => vec![TablePattern::in_schema(table.schema())],
        _ => vec![table.into()],
    };
    let redefines =
        if matches!(effect, Effect::Switch | Effect::Unrecorded(_)) { Vec::new() } else { writes.clone() };
    let footprint = Footprint { writes, redefines, ..Footprint::default() };
    let hold = recovery::hold_recovered(engine, footprint, cx.holder("DDL", table), cx).await;
    let hold = hold.map_err(Failure::unchanged)?;
    let (locked, cx) =
        (LockedTable::new(engine, &*hold, table), cx.under(&*hold).uncancellable().at(Step::Commit));
    let outcome = match effect {
        Effect::Drop => then_follow(text, remove(locked, cx), locked, cx).await,
        Effect::Rename(new) => then_follow(text, rename(locked, new, cx), locked, cx).await,
        Effect::Switch => then_follow(text, switch(locked, cx), locked, cx).await,
        Effect::Unrecorded(operation) => unrecorded(text, *operation, locked, cx).await,
        Effect::DropHistory => {
            query::rehearse(&cx, text).await?;
            check_may_vacuum(locked, cx).await?;
            remove(locked, cx).await
        }
        Effect::DropSchema => drop_schema(text, locked, cx).await,
    };
    hold.footprint()
        .writes
        .iter()
        .filter_map(TablePattern::table)
        .for_each(|table| hold.note_rewritten(&table));
    outcome
}

/// Once the statement has run it stands, and what `follow` fails to do is left to expiry.
async fn then_follow(
    text: &str,
    follow: impl Future<Output = Result<(), Failure>>,
    locked: LockedTable<'_>,
    cx: Context<'_>,
) -> Result<(), Failure> {
    cx.run(text).await?;
    if let Err(failure) = follow.await {
        cx.warn(format!("the history of {} could not follow ({})", locked.name, failure.sql_state));
    }
    let tables = locked.hold.footprint().writes;
    tables
        .iter()
        .filter_map(TablePattern::table)
        .for_each(|it| locked.engine.schedule_expiry(&it, Duration::ZERO));
    Ok(())
}

async fn remove(locked: LockedTable<'_>, cx: Context<'_>) -> Result<(), Failure> {
    match history::find(locked.name, cx).await? {
        Some(history) => vacuum::remove(locked, &history, cx).await,
        None => Ok(()),
    }
}

/// Deleting a table's kept files takes the right that a VACUUM takes.
async fn check_may_vacuum(locked: LockedTable<'_>, cx: Context<'_>) -> Result<(), Failure> {
    match catalog::table(&cx, locked.name).await? {
        Some(table) => Ok(rights::check_write(&table, None, cx).await?),
        None => Ok(()),
    }
}

async fn rename(locked: LockedTable<'_>, new: &TableName, cx: Context<'_>) -> Result<(), Failure> {
    // No table had that name, so a history under it is an earlier table's.
    remove(LockedTable { name: new, ..locked }, cx).await?;
    let history = history::find(locked.name, cx).await?;
    let is_signed = match &history {
        Some(history) => trust::is_history_signed(locked.engine, history, cx).await?,
        None => false,
    };
    cx.run(&side_tables::rename(&locked.name.history(), &new.history())).await?;
    cx.run(&side_tables::set_properties(&new.history(), &stored::named(&new.history()))).await?;
    if let Some(history) = history.filter(|_| is_signed) {
        trust::sign_history(locked.engine, &History { name: new.history(), ..history }, cx).await?;
    }
    Ok(())
}

async fn switch(locked: LockedTable<'_>, cx: Context<'_>) -> Result<(), Failure> {
    let table = super::describe(locked.name, cx).await?;
    match history::retention(locked.engine, &table)? {
        Some(retention) => {
            let history = history::open(locked, &table, retention, cx).await?;
            Ok(history::store(&history, &stored::kept_for(retention), cx).await?)
        }
        None => history::interrupt_any(locked.name, cx).await,
    }
}

/// The history is marked first, since a crash must not leave versions that seem whole and are not.
async fn unrecorded(
    text: &str,
    operation: Unrecorded,
    locked: LockedTable<'_>,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let table = super::describe(locked.name, cx).await?;
    let Some(mut history) = history::of(&table, cx).await?.filter(|history| history.interrupted_by.is_none())
    else {
        return Ok(cx.run(text).await.map(drop)?);
    };
    // A job that drops old partitions often finds none.
    let partitions = async || match operation {
        Unrecorded::DropPartition => catalog::partition_names(&cx, locked.name).await.ok(),
        _ => None,
    };
    let before = partitions().await;
    let operation = operation.name();
    history::interrupt(&mut history, Some(operation), cx).await?;
    if let Err(error) = cx.run(text).await {
        if error.precedes_execution() {
            history::interrupt(&mut history, None, cx).await?;
        }
        return Err(error.into());
    } else if before.is_some() && before == partitions().await {
        return Ok(history::interrupt(&mut history, None, cx).await?);
    }
    cx.warn(format!("{operation} keeps no files, so no earlier version of {} can be restored", locked.name));
    let version = history::next_version(locked.engine, &history, &table, operation, cx);
    // If this fails, the next change does it.
    history::settle(&mut history, version, cx).await.ok();
    Ok(())
}

/// The histories go first: a folder can be deleted only through a table, which needs its schema.
async fn drop_schema(text: &str, locked: LockedTable<'_>, cx: Context<'_>) -> Result<(), Failure> {
    query::rehearse(&cx, text).await?;
    // An authorizer may pass over EXPLAIN. This runs, and cannot succeed while the schema has a history in it.
    match cx.run(&format!("DROP SCHEMA {} RESTRICT", locked.name.schema_sql())).await {
        Err(error) if error.is(Reason::Denied) || !error.is_refusal() => return Err(error.into()),
        Err(_) => {}
        Ok(_) => return Ok(()),
    }
    for name in
        catalog::tables_like(&cx, &locked.name.history()).await?.iter().filter_map(TableName::history_owner)
    {
        let locked = LockedTable { name: &name, ..locked };
        recovery::recover(locked, recovery::Authority::Automatic, cx).await?;
        remove(locked, cx).await?;
    }
    Ok(cx.run(text).await.map(drop)?)
}
