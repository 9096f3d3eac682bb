//! What lies around the folders that a commit clears: other partitions, and the files of killed jobs.

use std::collections::BTreeSet;

use super::folders::{Folders, STAGING, staging_name};
use crate::table::{Contents, Location, Table};

/// The start of the staging folders' names for the proxy's own writes to a Hive table.
pub const OWN_STAGING: &str = ".hive-staging_spark-dml-proxy";
/// Listing a partition costs as much as it has files.
const CONTROL_PARTITIONS: usize = 3;

#[derive(Debug, Default)]
pub struct Surroundings {
    /// A few partitions outside the scope that have files. If the commit empties them, it has overwritten too much.
    pub control_partitions: Vec<String>,
    /// The staging folders that the proxy's own jobs have left with files in them.
    pub own_staging: Vec<Location>,
    /// The names of other writers' staging folders. Their jobs may be dead, or running.
    pub foreign_staging: Vec<String>,
}

impl Surroundings {
    /// Picks a few evenly spaced partitions outside the scope from `names`, which are as SHOW PARTITIONS gives them.
    pub fn candidates(table: &Table, folders: &Folders<'_>, mut names: Vec<String>) -> Vec<String> {
        let cleared: BTreeSet<_> = folders.cleared().collect();
        names.retain(|name| !cleared.contains(&table.storage.location.join(name)));
        let step = names.len().div_ceil(CONTROL_PARTITIONS).max(1);
        names.into_iter().step_by(step).collect()
    }

    /// Globs below the table's folder. Spark lists a folder whose name starts with `_` only if a glob ends in it.
    pub fn staging_globs(table: &Table) -> Vec<String> {
        let levels = ["", "/*/_temporary", "/*/_temporary/*/_temporary"];
        levels.iter().filter(|_| table.is_hive()).map(|level| format!("{STAGING}*{level}")).collect()
    }

    /// `listing` covers the folders of the `candidates`, and [`Self::staging_globs`].
    pub fn read(table: &Table, mut candidates: Vec<String>, listing: &[(Location, Contents)]) -> Self {
        let root = &table.storage.location;
        candidates.retain(|name| has_files(table, name, listing));
        let staging: BTreeSet<_> =
            listing.iter().filter_map(|(folder, _)| staging_name(table, folder)).collect();
        let (own, foreign): (Vec<_>, _) = staging.into_iter().partition(|name| name.starts_with(OWN_STAGING));
        Self {
            control_partitions: candidates,
            own_staging: own.into_iter().map(|name| root.join(name)).collect(),
            foreign_staging: foreign.into_iter().map(String::from).collect(),
        }
    }
}

/// Whether `listing` shows files in the folder of the partition `name`.
pub fn has_files(table: &Table, name: &str, listing: &[(Location, Contents)]) -> bool {
    let partition = table.storage.location.join(name);
    listing.iter().any(|(folder, _)| folder.path() == partition.path())
}
