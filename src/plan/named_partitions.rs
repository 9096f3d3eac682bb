//! The partitions whose rows an INSERT OVERWRITE or TRUNCATE takes away by naming them.

use super::{Row, partition_filter};
use crate::sql::{Assignment, quote};
use crate::table::{Column, Partition, Table};

/// Spark's own list. A metastore may take a value for a pattern, and give more than were named.
pub fn listing(table: &Table, values: &[Assignment]) -> String {
    let pairs = quote::list(values.iter().map(|it| format!("{} = {}", it.column.sql(), it.value.text())));
    let clause = if values.is_empty() { String::new() } else { format!(" PARTITION ({pairs})") };
    format!("SHOW PARTITIONS {}{clause}", table.name.sql())
}

/// Gives each of `values` as it is written, and as its column's type spells it.
pub fn spellings_query(table: &Table, values: &[Assignment]) -> String {
    let both = |value: &Assignment| {
        let text = partition_filter::as_text(value.value.text());
        let ty = column(table, value).map_or("string".into(), |(_, column)| column.ty.sql(table.type_names));
        format!("{text}, {}", partition_filter::as_text(&format!("try_cast({text} AS {ty})")))
    };
    format!("SELECT {} FROM VALUES (0)", quote::list(values.iter().map(both)))
}

/// `spellings` are the result of [`spellings_query`].
pub fn is_named(table: &Table, partition: &Partition, values: &[Assignment], spellings: &Row) -> bool {
    values.iter().zip(spellings.chunks(2)).all(|(value, spellings)| {
        let Some((level, column)) = column(table, value) else { return false };
        let padding: &[_] = if column.ty.max_length().is_some() { &[' '] } else { &[] };
        match partition.values().get(level) {
            Some(Some(own)) => spellings
                .iter()
                .flatten()
                .any(|it| it.trim_end_matches(padding) == own.trim_end_matches(padding)),
            _ => spellings[0].as_deref().is_none_or(Partition::means_null),
        }
    })
}

/// With its level among the partition columns.
fn column<'t>(table: &'t Table, value: &Assignment) -> Option<(usize, &'t Column)> {
    table
        .partition_columns()
        .enumerate()
        .find(|(_, it)| it.name.to_lowercase() == value.column.last().to_lowercase())
}

pub fn count_query(table: &Table, partitions: &[Partition]) -> String {
    let within = partition_filter::within(table, &partition_filter::columns(table), partitions);
    format!("SELECT count(1) FROM {} WHERE {within}", table.name.sql())
}
