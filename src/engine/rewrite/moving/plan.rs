//! The plan of a rewrite that moves files.

use std::collections::BTreeMap;

use super::{touched, work_folder};
use crate::engine::Context;
use crate::engine::journal::{FolderMoves, WorkFolder};
use crate::engine::rewrite::probe::Probed;
use crate::engine::rewrite::{Mode, Rewrite, Staging, guards, indexes, method};
use crate::error::{Failure, Obstacle};
use crate::plan::indexes::{IN_SUBFOLDERS, SUMMARY};
use crate::plan::touched::{TouchedFile, file_set};
use crate::plan::{Place, Spread, same_format};
use crate::spark::catalog;
use crate::spark::listing::Globs;
use crate::table::{Location, Partition, SideTable, Table};
use crate::telemetry::{Extent, Step, Volume};

pub struct MovePlan {
    pub staging: Staging,
    /// Empty if the stage gets no row.
    pub fills: Vec<String>,
    /// Unless this is a dry run, the empty stage is there already.
    pub work: WorkFolder,
    /// In the order of their partitions, and as yet without the new files. A partition's go into its first.
    pub folders: Vec<FolderMoves>,
    pub summarised: Vec<Location>,
    /// How many the stage must hold of each partition that it has any of.
    pub rows: BTreeMap<Partition, u64>,
    pub extent: Extent,
    /// The files that the stage's rows are read from.
    pub read: Volume,
    /// A guess.
    pub to_write: Volume,
}

/// What the touched files of one partition come to.
#[derive(Default)]
struct Part {
    rows: u64,
    read: Vec<u64>,
}

impl MovePlan {
    pub async fn build(
        rewrite: &mut Rewrite<'_>,
        mut probed: Probed,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let (table, config, origins) =
            (rewrite.table, rewrite.locked.engine.config(), probed.effects.origins());
        let place = Place::for_moves(table, method::work_root(&config.commit).as_ref());
        let work = place.and_then(|place| place.folder(table, SideTable::Stage, cx.id));
        let work = WorkFolder(work.ok_or_else(|| Obstacle::new("there is no place for the stage"))?);
        let found = touched::find(table, &mut probed, cx).await?;
        let summarised = check_surroundings(table, &found, cx).await?;
        let makes_stage = rewrite.mode == Mode::Execute;
        if makes_stage {
            rewrite.will_make(SideTable::Stage, Some(work.0.clone()));
        }
        let stage = async {
            if makes_stage { work_folder::make_stage(table, &work, cx.at(Step::Stage)).await } else { Ok(()) }
        };
        let files = touched::count(rewrite, &probed, found, stage, cx).await?;

        // Stored outcomes are counted again, the deleted rows' too.
        let is_read = |file: &&TouchedFile| file.is_read() || probed.analysis.volatile;
        let to_read: Vec<_> = files.iter().filter(is_read).collect();
        let view = touched::view(rewrite, to_read.iter().copied(), cx).await?;
        let changes = probed.analysis.changes.within_files(&file_set(&origins, to_read, view.as_deref()));
        let staging = Staging::plan(rewrite, probed, Some(changes), cx).await?;

        let mut parts: BTreeMap<_, _> =
            staging.effects.scope().into_iter().map(|partition| (partition, Part::default())).collect();
        for file in &files {
            let part = parts.entry(file.effect.partition.clone()).or_default();
            part.rows = part.rows.saturating_add(file.rows);
            part.read.extend(file.is_read().then_some(file.status.bytes));
        }
        let (mut rows, mut sizes) = (BTreeMap::new(), Vec::new());
        for (partition, part) in parts {
            let after = staging.effects.rows_after(&partition, part.rows);
            let after = after.ok_or_else(|| Failure::other_rows(&table.name))?;
            if after > 0 {
                sizes.push((Volume::of(part.read), after.saturating_sub(part.rows)));
                rows.insert(partition, after);
            }
        }
        let is_shuffled = staging.changes.has_joins() || staging.changes.moves_rows() && sizes.len() > 1;
        let spread = Spread::of(&sizes, is_shuffled, rewrite.settings.full_file());
        let fills = if rows.is_empty() { Vec::new() } else { staging.fills(table, Some(spread)) };

        let read = Volume::of(files.iter().filter(|file| file.is_read()).map(|file| file.status.bytes));
        let extent = rewrite.choice.extent(Volume::of(files.iter().map(|file| file.status.bytes)));
        let to_write = guess(&files, &rows, spread.files(read));
        let folders = folders(table, files, &staging.effects.scope(), cx).await?;
        if folders.iter().any(|moves| moves.folder.overlaps(&work.0)) {
            return Err(Obstacle::new("one of the partitions lies in the folder that the stage would").into());
        }
        cx.observer.learns(&extent);
        cx.note(format!(
            "{} rows affected; replacing {}, and rewriting {read}",
            staging.effects.counts.affected(),
            extent.replaced
        ));
        rewrite.obey(guards::check_bytes(&config.guards, read.bytes))?;
        Ok(Self { staging, fills, work, folders, summarised, rows, extent, read, to_write })
    }
}

/// New rows are taken to be as large as the old.
fn guess(files: &[TouchedFile], rows: &BTreeMap<Partition, u64>, count: u64) -> Volume {
    let sum = |of: fn(&TouchedFile) -> u64| files.iter().map(|file| u128::from(of(file))).sum::<u128>();
    let new_rows: u128 = rows.values().map(|&rows| u128::from(rows)).sum();
    let bytes = sum(|file| file.status.bytes).saturating_mul(new_rows).checked_div(sum(|file| file.rows));
    Volume {
        files: if rows.is_empty() { 0 } else { count.max(rows.len() as u64) },
        bytes: bytes.and_then(|it| it.try_into().ok()).unwrap_or(0),
    }
}

/// Returns the folders that have a Parquet summary.
async fn check_surroundings(
    table: &Table,
    files: &touched::Found,
    cx: Context<'_>,
) -> Result<Vec<Location>, Failure> {
    let root = &table.storage.location;
    let mut elsewhere: Vec<_> =
        files.values().map(TouchedFile::folder).filter(|folder| !root.contains(folder)).collect();
    elsewhere.dedup();
    let also = if table.is_partitioned() { &[SUMMARY][..] } else { &[SUMMARY, IN_SUBFOLDERS] };
    let found = indexes::check(table, &elsewhere, also, cx).await?;
    // Spark reads such a table's subfolders or not, depending on whether it has files of its own.
    if found.contains(&IN_SUBFOLDERS) {
        let mut failure = Failure::from(Obstacle::new(
            "the table has no partitions, and its folder has subfolders with files",
        ));
        // A folder's name may hold a value, so only the client is told.
        let listing = cx.lister().contents(Globs::default().and_in(root, &[IN_SUBFOLDERS])).await?;
        failure.message.extend(listing.first().map(|(folder, _)| format!(" One of them is {folder}.")));
        return Err(failure);
    }
    let holds = |beside: Location| root.contains(&beside.parent().unwrap_or_default());
    if table.is_external && catalog::default_location(&cx, &table.name).await.is_ok_and(holds) {
        return Err(Obstacle::new(
            "the table's location overlaps its schema's, where the proxy makes tables",
        )
        .into());
    }
    Ok(found.iter().map(|_| root.clone()).collect())
}

/// The folders of the touched files, and one for each partition of `scope` that only gains rows.
async fn folders(
    table: &Table,
    files: Vec<TouchedFile>,
    scope: &[Partition],
    cx: Context<'_>,
) -> Result<Vec<FolderMoves>, Failure> {
    let empty = |values: Partition, folder: Location, is_new| FolderMoves {
        values,
        folder,
        is_new,
        old: Vec::new(),
        staged_in: String::new(),
        new: Vec::new(),
    };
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
    let (root, mut all) = (&table.storage.location, Vec::new());
    for partition in scope {
        let known = touched.remove(partition).unwrap_or_default();
        // Each partition of a Hive table has a format of its own.
        let registered = match table.is_partitioned() && (known.is_empty() || table.is_hive()) {
            true => catalog::partition(&cx, &table.name, &partition.clause(table)).await?,
            false => Some(table.storage.clone()),
        };
        match registered {
            Some(storage) if table.is_hive() && !same_format(&storage, &table.storage) => {
                return Err(Obstacle::new("one of the partitions has another format than the table").into());
            }
            // It is registered under another spelling, such as `h=01`.
            _ if !known.is_empty()
                && table.is_hive()
                && !registered
                    .as_ref()
                    .is_some_and(|it| known.keys().all(|folder| it.location.contains(folder))) =>
            {
                return Err(Obstacle::new(
                    "the format of one of the partitions cannot be asked for by its name",
                )
                .into());
            }
            Some(_) if !known.is_empty() => {
                all.extend(
                    known
                        .into_iter()
                        .map(|(folder, old)| FolderMoves { old, ..empty(partition.clone(), folder, false) }),
                );
            }
            Some(storage) if !storage.location.shares_file_system(root) => {
                return Err(Obstacle::new(
                    "one of the partitions lies on another file system than the table",
                )
                .into());
            }
            Some(storage) => {
                all.push(empty(partition.clone(), root.with_path(storage.location.path()), false))
            }
            None => {
                all.extend(partition.folder_to_be(table).map(|folder| empty(partition.clone(), folder, true)))
            }
        }
    }
    let new = all.iter().filter(|moves| moves.is_new).map(|moves| &moves.folder);
    if !cx.lister().contents(Globs::of(new)).await?.is_empty() {
        return Err(Obstacle::new(
            "the folder of a new partition already has files, whose rows would appear",
        )
        .into());
    }
    Ok(all)
}
