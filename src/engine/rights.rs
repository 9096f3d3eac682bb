//! Proves that a session may write a table, before files are moved or deleted for it. An authorizer does not see a move
//! or a deletion as a write to the table.

use super::Context;
use crate::plan::moves;
use crate::spark::{Error, query};
use crate::table::{Location, Partition, Table, TableName};

/// Kyuubi's authorizer does not check EXPLAIN, so a write to the table must really run: a LOAD of a file that does not
/// exist. Other authorizers check an INSERT more reliably, so an INSERT of no rows into `partition` is planned too.
pub(super) async fn check_write(
    table: &Table,
    partition: Option<&Partition>,
    cx: Context<'_>,
) -> Result<(), Error> {
    let unnamed = Partition::new(&vec![None; table.partition_by.len()]);
    query::rehearse(&cx, &moves::empty_write(table, partition.unwrap_or(&unnamed))).await?;
    check_take_from(&table.name, &table.storage.location, cx).await
}

/// Fails unless the user may move files from `folder` into the table.
pub(super) async fn check_take_from(
    table: &TableName,
    folder: &Location,
    cx: Context<'_>,
) -> Result<(), Error> {
    query::run_idle_load(&cx, &moves::load_nothing(table, folder, cx.id)).await
}
