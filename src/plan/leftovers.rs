//! The folders in and beside a table that may hold its rows, and that no statement on the table reaches.

use std::collections::BTreeSet;

use super::hidden_files;
use super::moves::UNFINISHED;
use super::places::{folder_prefix, is_history_folder};
use crate::sql::quote;
use crate::table::{Location, Table};

pub const UNREGISTERED: &str = "no partition is registered there";
pub const SUBFOLDER: &str = "a subfolder, which Spark may not read";
pub const OF_HISTORY: &str = "files that a history keeps, until they expire or a VACUUM deletes them";

/// The hidden folders that jobs write in. Spark lists a hidden folder only if a glob ends in it.
const OF_JOBS: [&str; 8] = [
    "_*",
    "_temporary/*/_temporary",
    ".spark-staging*",
    ".spark-staging*/_temporary",
    ".spark-staging*/_temporary/*/_temporary",
    ".hive-staging*",
    ".hive-staging*/*/_temporary",
    ".hive-staging*/*/_temporary/*/_temporary",
];

/// Globs below the table's folder, for the hidden folders in it and in those of its partitions.
pub fn of_jobs(table: &Table) -> Vec<String> {
    let starts = BTreeSet::from([String::new(), "*=*/".repeat(table.partition_by.len())]);
    starts.iter().flat_map(|start| OF_JOBS.map(|glob| format!("{start}{glob}"))).collect()
}

pub const WITH_HIDDEN_FILES: &str = "hidden or unfinished files, which Spark neither reads nor lists";

/// Globs for the names of hidden and unfinished files, except the markers and checksums that jobs leave.
pub fn hidden_files() -> [String; 2] {
    [hidden_files::glob(), format!("*{UNFINISHED}")]
}

/// The leftover folders inside the table's folder, each with a description. `folders` are all that have files, and
/// `read` are the folders that the table reads.
pub fn inside(table: &Table, folders: &[Location], read: &[Location]) -> BTreeSet<(Location, &'static str)> {
    let root = &table.storage.location;
    let read: BTreeSet<_> = read.iter().map(|folder| fold(folder.path())).collect();
    let one = |folder: &Location| {
        if table.is_partitioned() && folder.path() == root.path() && !read.contains(&fold(root.path())) {
            return Some((root.clone(), "files that lie in no partition"));
        }
        let below: Vec<_> = folder.path().strip_prefix(root.path())?.strip_prefix('/')?.split('/').collect();
        if let Some(hidden) =
            below.iter().position(|name| name.starts_with(['.', '_']) && !name.contains('='))
        {
            return Some((
                root.join(&below[..=hidden].join("/")),
                "hidden, as a running or dead job's files are",
            ));
        }
        let what = if table.is_partitioned() { UNREGISTERED } else { SUBFOLDER };
        (!read.contains(&fold(folder.path()))).then(|| (root.with_path(folder.path()), what))
    };
    folders.iter().filter_map(one).collect()
}

/// Globs for the folders of the table's side tables, relative to their parent folder.
pub fn of_rewrites(table: &Table) -> Vec<String> {
    let start = quote::glob_choice(&folder_prefix(table));
    let inside = ["", "/_*", "/_temporary/*/_temporary", "/.*", "/*/.*"];
    // Release 0.1.0 left folders without the leading underscore.
    ["_", ""].iter().flat_map(|mark| inside.map(|hidden| format!("{mark}{start}*{hidden}"))).collect()
}

/// The side table's folder in `parent` that `folder` is, or lies in.
pub fn beside(parent: &Location, folder: &Location) -> Option<(Location, &'static str)> {
    let name = folder.path().strip_prefix(parent.path())?.split('/').nth(1)?;
    match is_history_folder(&parent.join(name)) {
        true => folder.parent().filter(|it| it.name() == "old").map(|_| (parent.join(name), OF_HISTORY)),
        false => Some((parent.join(name), "of a rewrite that is running, or was cut short")),
    }
}

/// Hive writes the names of partition columns in lower case.
pub fn fold(name: &str) -> String {
    let level = |level: &str| {
        level.split_once('=').map_or(level.into(), |(key, value)| format!("{}={value}", key.to_lowercase()))
    };
    name.split('/').map(level).collect::<Vec<_>>().join("/")
}
