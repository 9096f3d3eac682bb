//! What a table's history says of itself, and where in its folder everything lies.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Version;
use crate::table::{Location, TableName};

/// How many of the latest versions are in the history's properties, and how many older versions make a page. So what a
/// commit reads and writes does not grow with the number of versions.
pub const PAGE: u64 = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    pub name: TableName,
    pub folder: HistoryFolder,
    /// This table was made from the definition of another table, which is the real history in `folder`.
    pub is_copy: bool,
    /// The `Created Time` of the table whose history this is. Empty once the history is being removed.
    pub created: String,
    /// The retention at the time of the last change. It applies once history is turned off.
    pub retention: Duration,
    /// No earlier version can be restored.
    pub oldest: u64,
    /// Up to this version, the files that were kept are gone.
    pub vacuumed: u64,
    /// The latest time of a file after a commit that was taken back. Where a move is a copy, moving back gives a file a
    /// new time.
    pub moved_back: i64,
    /// An operation that kept no files has changed the table since the latest version, or may have.
    pub interrupted_by: Option<String>,
    /// The latest versions. Empty until the history's folder has been made private.
    pub recent: BTreeMap<u64, Version>,
}

impl History {
    pub fn latest(&self) -> u64 {
        self.recent.last_key_value().map_or(0, |(number, _)| *number)
    }

    pub fn can_restore(&self, number: u64) -> bool {
        self.interrupted_by.is_none() && (self.oldest..=self.latest()).contains(&number)
    }
}

/// The part of a manifest that makes its commit a version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistoryEntry {
    pub folder: HistoryFolder,
    pub retention: Duration,
    pub version: Version,
}

/// Every name in this folder starts with `_`, so Spark reads nothing here as rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistoryFolder(pub Location);

impl HistoryFolder {
    /// A glob below [`Self::version`], for the files that were replaced.
    pub const KEPT: &str = "*/old";

    /// Holds a folder for each attempt at the version `number`.
    pub fn version(&self, number: u64) -> Location {
        self.0.join(&format!("_{number}"))
    }

    /// Where the statement `id` keeps the files that it replaces, below this folder.
    pub fn kept(number: u64, id: &str) -> String {
        format!("_{number}/{id}/old")
    }

    pub fn moves(&self, number: u64, id: &str) -> Location {
        self.version(number).join(id).join("moves")
    }

    pub fn page(&self, index: u64) -> Location {
        self.0.join(&format!("_pages/{index}"))
    }
}
