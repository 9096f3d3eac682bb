//! The folders in and beside a table that may hold its rows, and that no statement on the table reaches.

use std::collections::BTreeSet;

use super::places::folder_prefix;
use crate::sql::quote;
use crate::table::{Location, SideTable, Table};

/// Globs below the table's folder. Spark lists a hidden folder only if a glob ends in it.
pub const OF_JOBS: [&str; 7] = [
    "_temporary/*/_temporary",
    ".spark-staging*",
    ".spark-staging*/_temporary",
    ".spark-staging*/_temporary/*/_temporary",
    ".hive-staging*",
    ".hive-staging*/*/_temporary",
    ".hive-staging*/*/_temporary/*/_temporary",
];

/// Each such folder in the table's, with what it is. `folders` have files, and `partitions` are the registered names.
pub fn inside(
    table: &Table,
    folders: &[Location],
    partitions: &[String],
) -> BTreeSet<(Location, &'static str)> {
    let root = &table.storage.location;
    let registered: BTreeSet<_> = partitions.iter().map(|name| fold(name)).collect();
    let one = |folder: &Location| {
        let below: Vec<_> = folder.path().strip_prefix(root.path())?.strip_prefix('/')?.split('/').collect();
        let start = |levels: usize| below[..levels.min(below.len())].join("/");
        if below[0].starts_with(['.', '_']) && !below[0].contains('=') {
            Some((root.join(below[0]), "hidden, as a running or dead job's files are"))
        } else if !table.is_partitioned() {
            Some((root.join(below[0]), "a subfolder, which Spark may not read"))
        } else {
            let name = start(table.partition_by.len());
            (!registered.contains(&fold(&name)))
                .then(|| (root.join(&name), "no partition is registered under this name"))
        }
    };
    folders.iter().filter_map(one).collect()
}

/// Globs for the folders of the table's side tables, below the one that holds those.
pub fn of_rewrites(table: &Table) -> [String; 4] {
    let start = quote::glob_choice(&folder_prefix(table, SideTable::Stage));
    ["", "/_*", "/_temporary/*/_temporary", "/.*"].map(|hidden| format!("{start}*{hidden}"))
}

/// The side table's folder in `parent` that `folder` is, or lies in.
pub fn beside(parent: &Location, folder: &Location) -> Option<(Location, &'static str)> {
    let name = folder.path().strip_prefix(parent.path())?.split('/').nth(1)?;
    Some((parent.join(name), "of a rewrite that is running, or was cut short"))
}

/// Hive writes the names of partition columns in lower case.
fn fold(name: &str) -> String {
    let level = |level: &str| {
        level.split_once('=').map_or(level.into(), |(key, value)| format!("{}={value}", key.to_lowercase()))
    };
    name.split('/').map(level).collect::<Vec<_>>().join("/")
}
