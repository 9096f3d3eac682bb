//! Decides a transaction by creating a view. Its COMMIT and a recovery may both try, and only one can succeed.
//!
//! A COMMIT's CREATE may land after a recovery has undone a table and dropped its own view. So a view that says
//! committed counts only if each table still has its first record, and is confirmed before any record goes.

use super::{LockedTable, mark};
use crate::engine::Context;
use crate::engine::journal::{Mark, Outcome, stored};
use crate::error::Failure;
use crate::plan::side_tables as sql;
use crate::spark::{Error, Session};
use crate::table::TableName;

/// Fails if the view exists.
pub async fn create(
    view: &TableName,
    outcome: &Outcome,
    signature: stored::Properties,
    cx: Context<'_>,
) -> Result<(), Error> {
    let properties = [stored::outcome::decided(view, outcome), signature].concat();
    cx.run(&sql::create_view(view, &properties)).await.map(drop)
}

pub async fn read(view: &TableName, cx: Context<'_>) -> Result<Option<Outcome>, Failure> {
    match mark(view, &cx).await? {
        None => Ok(None),
        Some(Mark::Outcome(outcome)) => Ok(Some(outcome)),
        Some(_) => Err(Failure::unrecoverable(&format!("{view} does not say how its transaction ended."))),
    }
}

/// For recovery: aborts the transaction, unless it is decided. Returns whether it has committed.
pub async fn decide(view: &TableName, cx: Context<'_>) -> Result<bool, Failure> {
    let is_committed = match read(view, cx).await? {
        Some(Outcome::Committed { tables, is_confirmed: false }) => confirm(view, &tables, cx).await?,
        Some(outcome) => Some(outcome != Outcome::Aborted),
        None => match create(view, &Outcome::Aborted, Vec::new(), cx).await {
            Ok(()) => Some(false),
            Err(error) if error.is_refusal() && read(view, cx).await?.is_some() => None,
            Err(error) => return Err(error.into()),
        },
    };
    is_committed.ok_or_else(|| Failure::overtaken("its transaction has just been decided"))
}

/// Whether a view that says committed counts. `None` if somebody has settled the transaction meanwhile.
pub async fn confirm(
    view: &TableName,
    tables: &[TableName],
    cx: Context<'_>,
) -> Result<Option<bool>, Failure> {
    if count_unsettled(view, tables, cx).await? == tables.len() {
        cx.run(&sql::set_view_properties(view, &stored::outcome::confirmed())).await?;
        return Ok(Some(true));
    }
    Ok(match read(view, cx).await? {
        Some(Outcome::Committed { is_confirmed, .. }) => Some(is_confirmed),
        _ => None,
    })
}

/// For a transaction of which the `locked` table has no record any more. Only a confirmed view may still be needed.
pub async fn drop_unless_needed(
    view: &TableName,
    locked: LockedTable<'_>,
    cx: Context<'_>,
) -> Result<(), Failure> {
    match read(view, cx).await? {
        Some(Outcome::Committed { tables, is_confirmed: true })
            if count_unsettled(view, &tables, cx).await? > 0 =>
        {
            Ok(())
        }
        Some(_) => locked.drop_tables(std::slice::from_ref(view), cx).await,
        None => Ok(()),
    }
}

/// Before a later write to `table` counts: whether no recovery has begun to take back the earlier writes.
pub async fn is_undecided(view: &TableName, table: &TableName, cx: Context<'_>) -> Result<bool, Failure> {
    Ok(read(view, cx).await?.is_none() && count_unsettled(view, std::slice::from_ref(table), cx).await? == 1)
}

/// How many of `tables` still have a record of the transaction. Only the first record is checked, because it is the
/// last to go after a commit and after a rollback.
async fn count_unsettled(view: &TableName, tables: &[TableName], cx: Context<'_>) -> Result<usize, Failure> {
    let mut count = 0;
    for table in tables {
        match mark(&table.stage(1), &cx).await? {
            Some(Mark::Sealed(manifest, _)) => count += usize::from(manifest.outcome() == Some(view)),
            Some(Mark::Unreadable(reason)) => {
                return Err(Failure::unrecoverable(&format!(
                    "its transaction also wrote to {table}, and {reason}"
                )));
            }
            _ => {}
        }
    }
    Ok(count)
}
