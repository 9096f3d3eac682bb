//! The statements that commit a stage by overwriting its table's partitions.

use std::collections::BTreeMap;

use super::side_tables::data_columns;
use super::{Packing, partition_filter};
use crate::table::{Partition, SideTable, Table};

/// What S3A's staging committers do about the files in a table's folder. With `replace`, the `directory`
/// committer deletes every other partition, and with `fail` nothing can be written. Spark clears what it
/// overwrites by itself, so [`APPEND`] is always right. A session's value beats the server's and the bucket's.
pub const CONFLICT_MODE: &str = "fs.s3a.committer.staging.conflict-mode";
pub const APPEND: &str = "append";

pub fn may_use_s3a_committer(table: &Table) -> bool {
    !table.storage.location.is_on_disk()
}

/// [`statement`] for a person to run, after the setting that it needs.
pub fn by_hand(table: &Table, partitions: &[Partition]) -> String {
    setting_by_hand(table) + &statement(table, partitions)
}

/// Empty, or a whole statement with its semicolon.
pub fn setting_by_hand(table: &Table) -> String {
    if may_use_s3a_committer(table) { format!("SET `{CONFLICT_MODE}`={APPEND};\n") } else { String::new() }
}

/// Overwrites `partitions` from the stage. Naming every value is safe in each overwrite mode, and
/// empties a partition that the stage has no rows for.
pub fn statement(table: &Table, partitions: &[Partition]) -> String {
    packed_statement(table, partitions, &BTreeMap::new())
}

/// [`statement`], with a say in the files of some partitions.
pub fn packed_statement(
    table: &Table,
    partitions: &[Partition],
    packing: &BTreeMap<Partition, Packing>,
) -> String {
    let columns = data_columns(table);
    let mut sql = format!("FROM {}", table.name.side_table(SideTable::Stage).sql());
    for partition in partitions {
        let within = partition_filter::within(
            table,
            &partition_filter::columns(table),
            std::slice::from_ref(partition),
        );
        let (target, clause) = (table.name.sql(), partition.clause(table));
        let hint = packing.get(partition).map(|packing| packing.hint()).unwrap_or_default();
        sql += &format!("\nINSERT OVERWRITE TABLE {target}{clause} SELECT {hint}{columns} WHERE {within}");
    }
    sql
}

/// Only for partitions that are [`Partition::is_literal`] or [`Partition::is_alone_among`] the table's.
pub fn drop_partitions(table: &Table, partitions: &[Partition]) -> String {
    let clauses: Vec<_> = partitions.iter().map(|partition| partition.clause(table)).collect();
    format!("ALTER TABLE {} DROP IF EXISTS{}", table.name.sql(), clauses.join(","))
}
