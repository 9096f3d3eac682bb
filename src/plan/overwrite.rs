//! The statements that commit a stage by overwriting its table's partitions.

use std::collections::BTreeMap;

use super::side_tables::data_columns;
use super::{Packing, partition_filter};
use crate::table::{Partition, Table};

/// What S3A's staging committers do about the files in a table's folder. With `replace`, the `directory`
/// committer deletes every other partition, and with `fail` nothing can be written. Spark clears what it
/// overwrites by itself, so [`APPEND`] is always right. A session's value beats the server's and the bucket's.
pub const CONFLICT_MODE: &str = "fs.s3a.committer.staging.conflict-mode";
pub const APPEND: &str = "append";

pub fn may_use_s3a_committer(table: &Table) -> bool {
    !table.storage.location.is_on_disk()
}

/// A metastore may fail on a filter that Spark hands it, as Hive 3.1 over PostgreSQL does on a DATE once a
/// partition is NULL. With this, Spark then prunes the partitions by itself.
pub const PRUNING_FALLBACK: &str = "spark.sql.hive.metastorePartitionPruningFallbackOnException";

/// The settings under which the partitions of `table` can be read and written one by one.
pub fn settings(table: &Table) -> impl Iterator<Item = (&'static str, &'static str)> {
    let committer = may_use_s3a_committer(table).then_some((CONFLICT_MODE, APPEND));
    committer.into_iter().chain(table.is_partitioned().then_some((PRUNING_FALLBACK, "true")))
}

/// What an overwrite of `table` does besides changing its rows.
pub fn side_effects(table: &Table) -> impl Iterator<Item = &'static str> {
    let location = &table.storage.location;
    let remade = match table.is_partitioned() {
        true => {
            "Spark makes the folder of each changed partition anew, as its own user. An owner, group, mode, ACL or \
             quota that the folder had is lost, and more people may then be able to read it"
        }
        false => {
            "Spark makes the table's folder anew, as its own user. An owner, group, mode, ACL or quota that the \
             folder had is lost, and more people may then be able to read it"
        }
    };
    let trashed = "Hive puts the old files, with the deleted rows, into the file system's trash if it has one. The \
                   table property 'auto.purge' = 'true' prevents that";
    let is_purged = table.settings("auto.purge").any(|value| value.eq_ignore_ascii_case("true"));
    [
        (location.has_real_folders() && !keeps_folder(table)).then_some(remade),
        (location.may_be_on_hdfs() && table.is_hive() && !is_purged).then_some(trashed),
    ]
    .into_iter()
    .flatten()
}

/// Whether only the files in the scope's folder are replaced, and not the folder itself.
pub fn keeps_folder(table: &Table) -> bool {
    table.is_read_by_serde() && !table.is_partitioned()
}

/// [`statement`] for a person to run, after the settings that it needs.
pub fn by_hand(table: &Table, partitions: &[Partition]) -> String {
    settings_by_hand(table) + &statement(table, partitions)
}

/// Whole statements, each with its semicolon.
pub fn settings_by_hand(table: &Table) -> String {
    set_statements(table).map(|statement| statement + ";\n").collect()
}

pub fn set_statements(table: &Table) -> impl Iterator<Item = String> {
    settings(table).map(|(key, value)| format!("SET `{key}`={value}")).chain(before_write(table))
}

/// Spark keeps what it knows of a Hive table from a read, which is nothing of its buckets, and would write by that.
pub fn before_write(table: &Table) -> Option<String> {
    (table.is_hive() && table.bucketed).then(|| format!("REFRESH TABLE {}", table.name.sql()))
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
    let mut sql = format!("FROM {}", table.stage().sql());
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
