//! Notices a write that has reached past its scope, by checking a few *control partitions* that the write did not name.

use crate::engine::Context;
use crate::error::Failure;
use crate::plan::has_files;
use crate::spark::catalog;
use crate::storage::Globs;
use crate::table::Table;

/// Fails if a control partition has lost the files that it had before the seal. A partition that somebody has dropped
/// since proves nothing, unless all control partitions are empty.
pub async fn check(table: &Table, control_partitions: &[String], cx: Context<'_>) -> Result<(), Failure> {
    let folders: Vec<_> = control_partitions.iter().map(|name| table.storage.location.join(name)).collect();
    let listing = cx.storage.list_folders(Globs::of(&folders), &cx).await?;
    let mut emptied: Vec<_> =
        control_partitions.iter().filter(|name| !has_files(table, name, &listing)).collect();
    if !emptied.is_empty() && emptied.len() < control_partitions.len() {
        let registered = catalog::partition_names(&cx, &table.name).await?;
        emptied.retain(|name| registered.contains(name));
    }
    emptied.first().map_or(Ok(()), |name| Err(Failure::harm_elsewhere(name)))
}
