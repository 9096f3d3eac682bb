//! Notices a write that has reached past its scope, by a few partitions that it did not name.

use crate::engine::{Context, scope_files};
use crate::error::Failure;
use crate::plan::has_files;
use crate::spark::catalog;
use crate::spark::listing::Globs;
use crate::table::Table;

/// `witnesses` had files before the seal. One that somebody has dropped since proves nothing, unless all of them are gone.
pub async fn check(table: &Table, witnesses: &[String], cx: Context<'_>) -> Result<(), Failure> {
    let folders: Vec<_> = witnesses.iter().map(|name| table.storage.location.join(name)).collect();
    let listing = scope_files::list(Globs::of(&folders), cx).await?;
    let mut emptied: Vec<_> = witnesses.iter().filter(|name| !has_files(table, name, &listing)).collect();
    if !emptied.is_empty() && emptied.len() < witnesses.len() {
        let registered = catalog::partition_names(&cx, &table.name).await?;
        emptied.retain(|name| registered.contains(name));
    }
    emptied.first().map_or(Ok(()), |name| Err(Failure::harm_elsewhere(name)))
}
