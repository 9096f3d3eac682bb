//! The Probe step: what the statement would change, and where.

use super::{Context, Failure};
use crate::plan::{Changes, Effects};
use crate::spark::Session;
use crate::sql::{Rejection, Table};

/// Each partition takes a line of the manifest and a job of the commit.
const MAX_SCOPE: usize = 20_000;

pub(super) async fn effects(changes: &Changes, table: &Table, cx: Context<'_>) -> Result<Effects, Failure> {
    let effects = Effects::read(table, &cx.run(&changes.probe_query()).await?)?;
    check_cardinality(changes, &effects, cx).await?;
    check_scope(&effects)?;
    Ok(effects)
}

async fn check_cardinality(changes: &Changes, effects: &Effects, cx: Context<'_>) -> Result<(), Failure> {
    let (partitions, outcomes) = effects.seen();
    let Some(query) = changes.cardinality_query().filter(|_| outcomes > 1) else { return Ok(()) };
    if cx.value(&changes.seen_rows_query(&partitions)).await? == outcomes.to_string()
        || cx.value(&query).await? == "0"
    {
        return Ok(());
    }
    // The violation stands even if its example cannot be had. The key is data: it goes to the client alone.
    let row = cx.run(&changes.repeated_key_query()).await.ok().and_then(|mut rows| rows.pop());
    let which =
        row.map(|row| format!(" One such row has {}.", changes.describe_key(&row))).unwrap_or_default();
    let message = format!(
        "[MERGE_CARDINALITY_VIOLATION] A row of the target matches several rows of the source.{which} \
         Leave one source row for each key."
    );
    Err(Rejection::new("23K01", message).into())
}

pub(super) fn check_scope(effects: &Effects) -> Result<(), Rejection> {
    match effects.scope().len() {
        ..=MAX_SCOPE => Ok(()),
        count => {
            let message =
                format!("The statement changes {count} partitions, and the limit is {MAX_SCOPE}. Split it.");
            Err(Rejection::new("54000", message))
        }
    }
}
