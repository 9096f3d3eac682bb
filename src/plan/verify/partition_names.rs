//! An INT partition can be registered as `h=01`. An overwrite knows only `h=1`, and would put a
//! second copy of the rows beside it. These checks find such names.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use super::folders::Folders;
use crate::error::Rejection;
use crate::plan::{Row, partition_filter, unreadable};
use crate::sql::quote;
use crate::table::{Column, Location, Partition, Table};

const ADVICE: &str = "Use the commit method move, which rewrites such a folder in place, or register the partition under Spark's spelling";

fn has_spellings(column: &Column) -> bool {
    column.ty.family() != "string"
}

/// Whether a partition of `table` can have several names.
pub fn can_differ(table: &Table) -> bool {
    table.partition_columns().any(has_spellings)
}

/// After CACHE TABLE, rows come from no file. Use [`names_query`] then.
pub fn came_from_cache(rows: &[Row]) -> bool {
    rows.iter().any(|row| row.last().is_some_and(|folder| folder.as_deref() == Some("")))
}

/// Each of `rows` ends in a partition's values and a folder that it is read from.
pub fn check_folders(folders: &Folders<'_>, table: &Table, rows: &[Row]) -> Result<(), Rejection> {
    for row in rows {
        let start = row.len().saturating_sub(table.partition_by.len() + 1);
        let [values @ .., Some(uri)] = &row[start..] else { return Err(unreadable()) };
        let decoded = percent_decode_str(uri).decode_utf8_lossy();
        let partition = Partition::new(values);
        // Some readers give a URI and some a plain path.
        let is_read =
            |known: &Location| [uri, &*decoded].iter().any(|text| known.contains(&Location::parse(text)));
        if !folders.location(&partition).is_some_and(is_read) {
            let label = partition.label(table);
            let reason = format!(
                "the rows of {label} lie in {decoded}, a spelling that an overwrite would not replace. {ADVICE}"
            );
            return Err(Rejection::unsafe_table(&table.name, &reason));
        }
    }
    Ok(())
}

/// A query for the values in `names`, all of the table's partitions, that Spark would spell otherwise.
pub fn names_query(table: &Table, names: &[String]) -> String {
    let misspelled = |(level, column): (usize, &Column)| {
        let values = names.iter().filter_map(|name| Some(name.split('/').nth(level)?.split_once('=')?.1));
        let values = values.map(|value| percent_decode_str(value).decode_utf8_lossy());
        let values: BTreeSet<_> = values.filter(|value| !Partition::means_null(value)).collect();
        let spelled =
            partition_filter::as_text(&format!("try_cast(v AS {})", column.ty.sql(table.type_names)));
        format!(
            "SELECT concat({}, '=', v) FROM (SELECT explode(array({})) AS v) WHERE NOT v <=> {spelled}",
            quote::string(&column.name),
            quote::list(
                values.iter().map(|value| quote::string(value)).chain(["CAST(NULL AS STRING)".into()])
            )
        )
    };
    let levels = table.partition_columns().enumerate().filter(|(_, column)| has_spellings(column));
    levels.map(misspelled).collect::<Vec<_>>().join("\nUNION ALL\n")
}

pub fn check_names(table: &Table, rows: &[Row]) -> Result<(), Rejection> {
    match rows.iter().flatten().flatten().next() {
        Some(name) => Err(Rejection::unsafe_table(
            &table.name,
            &format!("it has a partition {name}, a spelling that an overwrite would not replace. {ADVICE}"),
        )),
        None => Ok(()),
    }
}
