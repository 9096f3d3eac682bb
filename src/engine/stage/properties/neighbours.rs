//! Finds neighbours: the existing files beside which new rows will lie, and which are not rewritten.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::OldFiles;
use crate::engine::Context;
use crate::error::Failure;
use crate::plan::Effects;
use crate::plan::moves::UNFINISHED;
use crate::spark::catalog;
use crate::table::{FileStatus, Location, Partition, Table};
use crate::telemetry::Volume;

/// Spark reads a whole file to give its footer, and an insert of one row must stay quick.
const MOST_READ: Volume = Volume { files: 32, bytes: 32 << 20 };

struct Neighbour {
    file: Location,
    partition: Partition,
    status: FileStatus,
}

/// The files beside new rows, other than the `old` files.
pub async fn of_new_rows(
    table: &Table,
    effects: &Effects,
    old: &OldFiles,
    cx: Context<'_>,
) -> Result<OldFiles, Failure> {
    let has_old = old.volume.files > 0;
    // The old files give the properties, so only encryption is left to look for.
    if effects.counts.inserted == 0 && effects.counts.updated == 0 || has_old && !can_be_encrypted(table) {
        return Ok(OldFiles::default());
    }
    let known = BTreeSet::from_iter(old.paths.iter().map(|(_, partition)| partition));
    // All files in the old folders are looked at anyway.
    let receiving = if old.are_folders { BTreeSet::new() } else { receiving(effects) };
    let mut partitions = effects.scope();
    partitions.retain(|partition| !known.contains(partition) || receiving.contains(partition));
    let seen = BTreeSet::from_iter(old.paths.iter().map(|(file, _)| file.path()));
    let mut listed = list(table, &partitions, cx).await?;
    listed.retain(|it| !seen.contains(it.file.path()));
    let found = some_of(listed);
    if has_old || found.volume.files > 0 { Ok(found) } else { anywhere(table, cx).await }
}

/// The partitions into which rows may be inserted or moved.
fn receiving(effects: &Effects) -> BTreeSet<Partition> {
    const MANY_ROWS: u64 = u64::MAX / 2;
    let moves = effects.exchanges().into_iter().filter(|(from, to)| from != to);
    let mut partitions = BTreeSet::from_iter(moves.map(|(_, to)| to));
    if effects.counts.inserted > 0 {
        // Unless rows also leave, a partition that gets rows grows.
        let rows_leave = effects.counts.deleted > 0 || !partitions.is_empty();
        let grows = |partition: &Partition| effects.rows_after(partition, MANY_ROWS) > Some(MANY_ROWS);
        partitions.extend(effects.scope().into_iter().filter(|partition| rows_leave || grows(partition)));
    }
    partitions
}

pub fn can_be_encrypted(table: &Table) -> bool {
    matches!(table.format(), "parquet" | "orc")
}

/// Some files of each of `partitions`, the newest first.
pub async fn of(table: &Table, partitions: &[Partition], cx: Context<'_>) -> Result<OldFiles, Failure> {
    Ok(some_of(list(table, partitions, cx).await?))
}

fn some_of(all: Vec<Neighbour>) -> OldFiles {
    let chosen = choose(all);
    OldFiles {
        volume: Volume::of(chosen.iter().map(|it| it.status.bytes)),
        paths: chosen.into_iter().map(|it| (it.file, it.partition)).collect(),
        ..OldFiles::default()
    }
}

/// For rows whose own partitions have no files, or are not known yet.
pub async fn anywhere(table: &Table, cx: Context<'_>) -> Result<OldFiles, Failure> {
    if !table.is_partitioned() {
        return Ok(OldFiles::default());
    }
    of_last(table, &catalog::some_partition_names(&cx, &table.name).await?, cx).await
}

/// Some files of the last few partitions in `names`, which are most often the newest.
pub async fn of_last(table: &Table, names: &[String], cx: Context<'_>) -> Result<OldFiles, Failure> {
    const PARTITIONS: usize = 3;
    let last = names.iter().rev().filter_map(|name| Partition::from_name(name)).take(PARTITIONS);
    of(table, &Vec::from_iter(last), cx).await
}

/// The catalog is asked only about the partitions that have no files in their default folders.
async fn list(table: &Table, partitions: &[Partition], cx: Context<'_>) -> Result<Vec<Neighbour>, Failure> {
    let by_name = partitions
        .iter()
        .flat_map(|it| it.default_folders(table).into_iter().map(move |folder| (folder, it)));
    let mut found = list_folders(by_name.collect(), cx).await?;
    let with_files = BTreeSet::from_iter(found.iter().map(|it| it.partition.clone()));
    let mut elsewhere = BTreeMap::new();
    for partition in partitions.iter().filter(|it| table.is_partitioned() && !with_files.contains(it)) {
        let storage = catalog::partition(&cx, &table.name, &partition.clause(table)).await?;
        let folder =
            storage.map(|it| it.location).filter(|it| it.shares_file_system(&table.storage.location));
        elsewhere.extend(folder.map(|folder| (folder, partition)));
    }
    found.extend(list_folders(elsewhere, cx).await?);
    Ok(found)
}

async fn list_folders(
    folders: BTreeMap<Location, &Partition>,
    cx: Context<'_>,
) -> Result<Vec<Neighbour>, Failure> {
    let by_path =
        BTreeMap::from_iter(folders.iter().map(|(folder, partition)| (folder.path(), (folder, *partition))));
    let listing = cx.storage.list_newest_files(&Vec::from_iter(folders.keys().cloned()), &cx).await?;
    let neighbour = |(path, name, status): (&str, &str, FileStatus)| {
        let (folder, partition) = by_path.get(path).filter(|_| !name.ends_with(UNFINISHED))?;
        Some(Neighbour { file: folder.join(name), partition: (*partition).clone(), status })
    };
    Ok(listing.iter().filter_map(neighbour).collect())
}

/// The newest files, as many as are quick to read, and the smallest file of each other partition. Newer files come
/// first.
fn choose(mut all: Vec<Neighbour>) -> Vec<Neighbour> {
    all.sort_by(|a, b| (Reverse(a.status.modified), &a.file).cmp(&(Reverse(b.status.modified), &b.file)));
    let mut chosen = Vec::new();
    let mut bytes = 0_u64;
    let mut smallest = BTreeMap::<Partition, Neighbour>::new();
    for one in all {
        if (chosen.len() as u64) < MOST_READ.files && one.status.bytes <= MOST_READ.bytes - bytes {
            bytes += one.status.bytes;
            chosen.push(one);
        } else if smallest.get(&one.partition).is_none_or(|other| one.status.bytes < other.status.bytes) {
            smallest.insert(one.partition.clone(), one);
        }
    }
    chosen.iter().for_each(|one| drop(smallest.remove(&one.partition)));
    chosen.into_iter().chain(smallest.into_values()).collect()
}
