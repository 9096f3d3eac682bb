//! Checks for anything in or around a commit's folders that rules out moving files.

use super::indexes;
use crate::engine::Context;
use crate::engine::journal::{FolderMoves, WorkFolder};
use crate::error::{Failure, Obstacle};
use crate::plan::indexes::{IN_SUBFOLDERS, SUMMARY};
use crate::plan::{Place, touched};
use crate::spark::catalog;
use crate::storage::Globs;
use crate::table::{Location, Table};

/// Checks the `folders` that a commit changes. Returns the folders that have a Parquet summary.
pub async fn check(
    table: &Table,
    folders: impl Iterator<Item = Location>,
    cx: Context<'_>,
) -> Result<Vec<Location>, Failure> {
    let root = &table.storage.location;
    let mut elsewhere: Vec<_> = folders.filter(|folder| !root.contains(folder)).collect();
    elsewhere.dedup();
    let also = if table.is_partitioned() { &[SUMMARY][..] } else { &[SUMMARY, IN_SUBFOLDERS] };
    let found = indexes::check(table, &elsewhere, also, cx).await?;
    // Whether Spark reads an unpartitioned table's subfolders depends on whether its folder has files of its own.
    if found.contains(&IN_SUBFOLDERS) {
        let listing = cx.storage.list_folders(Globs::default().and_in(root, &[IN_SUBFOLDERS]), &cx).await?;
        let example = listing.first().map(|(folder, _)| format!(", such as {folder}")).unwrap_or_default();
        let cause = format!("the table has no partitions, and its folder has subfolders with files{example}");
        return Err(Obstacle::new(cause, touched::FLATTEN).into());
    }
    let holds = |beside: Location| root.contains(&beside.parent().unwrap_or_default());
    if table.is_external && catalog::default_location(&cx, &table.name).await.is_ok_and(holds) {
        return Err(Obstacle::new(
            "the table's location overlaps its schema's, where the proxy makes tables",
            "Give the table or the schema a folder of its own",
        )
        .into());
    }
    Ok(found.iter().map(|_| root.clone()).collect())
}

pub fn check_are_apart(folders: &[FolderMoves], work: &WorkFolder) -> Result<(), Obstacle> {
    match folders.iter().any(|moves| work.overlaps(&moves.folder)) {
        true => {
            Err(Obstacle::new("one of the partitions lies in the folder that the stage would", Place::REMEDY))
        }
        false => Ok(()),
    }
}
