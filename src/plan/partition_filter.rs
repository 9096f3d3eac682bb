//! The SQL that selects the rows of some partitions.

use crate::sql::quote;
use crate::table::{Partition, Table};

/// Past this many partitions, a filter is too deep for some metastores.
const MAX_PUSHED_DOWN: usize = 50;

/// The partition columns by their own names.
pub(super) fn columns(table: &Table) -> Vec<String> {
    table.partition_columns().map(|column| quote::name(&column.name)).collect()
}

pub(super) fn as_text(value: &str) -> String {
    format!("CAST({value} AS STRING)")
}

/// A condition for the rows of `partitions`, where `columns` is the SQL of the partition columns.
pub(super) fn within(table: &Table, columns: &[String], partitions: &[Partition]) -> String {
    if partitions.is_empty() || columns.is_empty() {
        return (!partitions.is_empty()).to_string();
    }
    // The metastore's filter language has no escapes.
    let plain = |value: &String| value.chars().all(|c| c.is_ascii_alphanumeric() || " -_.:+".contains(c));
    let pushable = partitions.iter().flat_map(|partition| partition.values().iter().flatten()).all(plain);
    if !pushable || partitions.len() > MAX_PUSHED_DOWN {
        return within_by_key(columns, partitions);
    }
    let one = |partition: &Partition| {
        let tests =
            table.partition_columns().zip(columns).zip(partition.values()).map(|((column, sql), value)| {
                match value {
                    None => format!("{sql} IS NULL"),
                    Some(value) if column.ty.is_text() => format!("{sql} = {}", quote::string(value)),
                    Some(value) => format!(
                        "{sql} = CAST({} AS {})",
                        quote::string(value),
                        column.ty.sql(table.type_names)
                    ),
                }
            });
        tests.collect::<Vec<_>>().join(" AND ")
    };
    format!("({})", partitions.iter().map(one).collect::<Vec<_>>().join(" OR "))
}

/// A form that Spark keeps from the metastore and prunes by itself, with one set look-up each.
fn within_by_key(columns: &[String], partitions: &[Partition]) -> String {
    let parts = columns.iter().map(|column| format!("coalesce(hex({}), '-')", as_text(column)));
    let key = |partition: &Partition| {
        let parts =
            partition.values().iter().map(|value| value.as_ref().map_or("-".into(), hex::encode_upper));
        quote::string(&parts.collect::<Vec<_>>().join("/"))
    };
    format!("concat_ws('/', {}) IN ({})", quote::list(parts), quote::list(partitions.iter().map(key)))
}
