//! The folders that files leave and enter.

use std::collections::BTreeMap;

use super::StagedFiles;
use crate::engine::journal::FolderMoves;
use crate::engine::workspace::Target;
use crate::engine::{Context, partitions};
use crate::error::{Failure, Obstacle};
use crate::plan::same_format;
use crate::plan::touched::{SAME_FILE_SYSTEM, TouchedFile};
use crate::spark::{Error, catalog};
use crate::storage::Globs;
use crate::table::{Location, Partition, Storage, Table};

const ONE_FORMAT: &str = "Write the partition again in the table's format, with INSERT OVERWRITE";

/// The folders of the touched files, and one folder for each partition of `scope` that only gains rows.
pub async fn of(
    target: &Target,
    files: Vec<TouchedFile>,
    scope: &[Partition],
    cx: Context<'_>,
) -> Result<Vec<FolderMoves>, Failure> {
    let mut touched = BTreeMap::<Partition, BTreeMap<Location, Vec<_>>>::new();
    for file in files {
        let (folder, name) = (file.folder(), file.path.name().to_owned());
        touched
            .entry(file.effect.partition)
            .or_default()
            .entry(folder)
            .or_default()
            .push((name, file.status));
    }
    let table = &target.table;
    let mut all = Vec::new();
    let mut names = None;
    let root = &table.storage.location;
    for partition in scope {
        let obstacle = |cause, remedy| {
            Err(Obstacle::new(format!("its{} {cause}", partition.clause(table)), remedy).into())
        };
        let known = touched.remove(partition).unwrap_or_default();
        let covers = |registered: &[Storage]| {
            !registered.is_empty()
                && known.keys().all(|folder| registered.iter().any(|it| it.location.contains(folder)))
        };
        let mut registered = vec![table.storage.clone()];
        // Each partition of a Hive table has a format of its own.
        if table.is_partitioned() && (known.is_empty() || table.is_hive()) {
            registered =
                Vec::from_iter(catalog::partition(&cx, &table.name, &partition.clause(table)).await?);
            if !covers(&registered) && table.partition_columns().any(Partition::may_have_zeros) {
                registered.extend(other_spellings(target, partition, &mut names, cx).await?);
            }
        }
        let has_no_statistics = table.is_hive()
            && matches!(&registered[..], [only] if !only.has_row_count && !only.has_hive_count);
        let moves = |folder, is_new, old| FolderMoves {
            values: partition.clone(),
            folder,
            is_new,
            has_no_statistics,
            old,
            ..FolderMoves::default()
        };
        if table.is_hive() && !registered.iter().all(|storage| same_format(storage, &table.storage)) {
            return obstacle("has another format than the table", ONE_FORMAT);
        } else if table.is_hive() && !known.is_empty() && !covers(&registered) {
            return obstacle(
                "cannot be asked for its format by that name",
                "Rename the partition to the spelling that Spark gives its values",
            );
        }
        match registered.first().map(|storage| &storage.location) {
            _ if !known.is_empty() => {
                all.extend(known.into_iter().map(|(folder, old)| moves(folder, false, old)))
            }
            Some(folder) if !folder.shares_file_system(root) => {
                return obstacle("lies on another file system than the table", SAME_FILE_SYSTEM);
            }
            Some(folder) => all.push(moves(root.with_path(folder.path()), false, Vec::new())),
            None => all.extend(partition.folder_to_be(table).map(|folder| moves(folder, true, Vec::new()))),
        }
    }
    let new = all.iter().filter(|moves| moves.is_new).map(|moves| &moves.folder);
    if let Some((folder, _)) = cx.storage.list_folders(Globs::of(new), &cx).await?.into_iter().next() {
        let cause =
            format!("the folder {folder} of a new partition already has files, whose rows would appear");
        return Err(Obstacle::new(cause, "Register it with ADD PARTITION, or delete them").into());
    }
    Ok(all)
}

/// Finds `partition` under other spellings, such as `month=02` for `month=2`. `names` caches the table's partition
/// names.
async fn other_spellings(
    target: &Target,
    partition: &Partition,
    names: &mut Option<Vec<String>>,
    cx: Context<'_>,
) -> Result<Vec<Storage>, Error> {
    let table = &target.table;
    if names.is_none() {
        *names = Some(partitions::names(table, cx).await?);
    }
    let spellings = names.iter().flatten().filter_map(|name| partition.respelled(table, name)).collect();
    partitions::as_spelt(table, spellings, |_| false, &target.settings, cx).await
}

/// Gives each partition's staged files to the first of its `folders`.
pub fn assign(mut staged: StagedFiles, folders: &mut [FolderMoves]) {
    for moves in folders {
        (moves.staged_in, moves.new) = staged.remove(&moves.values).unwrap_or_default();
    }
}

/// Fails unless each old file is as it was read, and no new file's name is taken.
pub async fn check_files(table: &Table, folders: &[FolderMoves], cx: Context<'_>) -> Result<(), Failure> {
    let wanted: Vec<_> = folders.iter().map(|moves| (moves.folder.clone(), moves.names())).collect();
    let now = cx.storage.list_files(&wanted, &cx).await?;
    let is_as_planned = |FolderMoves { folder, old, new, .. }: &FolderMoves| {
        old.iter().all(|(name, status)| now.get(folder, name).is_some_and(|now| now.is(*status)))
            && new.iter().all(|(name, _)| now.get(folder, name).is_none())
    };
    if folders.iter().all(is_as_planned) { Ok(()) } else { Err(Failure::conflict(&table.name, "changed")) }
}
