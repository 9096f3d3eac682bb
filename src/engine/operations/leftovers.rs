//! Sorts the folders in and beside a table into those that it reads, and those that may hold rows which no DELETE reaches.

use std::collections::BTreeSet;

use crate::engine::Context;
use crate::engine::history::vacuum;
use crate::engine::journal::History;
use crate::engine::workspace::Target;
use crate::plan::{Place, leftovers};
use crate::spark::{Error, catalog};
use crate::storage::Globs;
use crate::table::{Contents, Location, Partition, Table};

pub struct Leftovers {
    /// Each folder with what it holds.
    pub found: BTreeSet<(Location, &'static str)>,
    /// The table's partitions with their folders. Empty if the table has no partition columns.
    pub partitions: Vec<(Partition, Location)>,
    /// The folders with files in the table's folder, whether or not the table reads them.
    pub inside: Vec<(Location, Contents)>,
    /// There are too many partitions to look up, so each is taken to lie under its own name.
    pub is_guess: bool,
}

impl Leftovers {
    pub const SHOWN: usize = 100;
    /// How many partitions' locations are usually looked up, at one statement each.
    pub const LOOKED_UP: usize = 20;

    /// Looks up the locations of at `most` so many partitions.
    pub async fn find(
        target: &Target,
        history: Option<History>,
        most: usize,
        cx: Context<'_>,
    ) -> Result<Self, Error> {
        let table = &target.table;
        let root = &table.storage.location;
        let inside =
            cx.storage.list_folders(Globs::of([root]).and_in(root, &leftovers::of_jobs(table)), &cx).await?;
        let names = if table.is_partitioned() {
            catalog::partition_names(&cx, &table.name).await?
        } else {
            Vec::new()
        };
        let is_guess = names.len() > most;
        let mut partitions = Vec::new();
        for name in &names {
            let partition = Partition::from_name(name).unwrap_or_default();
            let is_named = !partition.values().is_empty() && !partition.values().contains(&None);
            let storage = match is_named && !is_guess {
                true => match catalog::partition(&cx, &table.name, &partition.clause(table)).await {
                    // A statement can do without the description, which a CHAR without its padding does not get.
                    Err(error) if error.is_refusal() => None,
                    storage => storage?,
                },
                false => None,
            };
            partitions.push((partition, storage.map_or_else(|| root.join(name), |storage| storage.location)));
        }
        let read = Vec::from_iter(partitions.iter().map(|(_, folder)| folder.clone()));
        let with_files = Vec::from_iter(inside.iter().map(|(folder, _)| folder.clone()));
        let mut found = leftovers::inside(table, &with_files, &read);

        let mut searched = BTreeSet::from_iter(
            with_files.iter().map(|folder| root.with_path(folder.path())).chain(read.iter().cloned()),
        );
        searched.extend(read.iter().flat_map(|folder| {
            std::iter::successors(folder.parent(), Location::parent).take_while(|it| root.contains(it))
        }));
        searched.retain(|folder| !found.iter().any(|(other, _)| other != root && other.contains(folder)));
        searched.insert(root.clone());
        let searched = Vec::from_iter(searched);
        let hidden = leftovers::hidden_files();
        for folder in
            cx.which_exist(&searched, |globs, folder| globs.and_in(folder, &hidden), Self::SHOWN).await?
        {
            found.insert((folder.clone(), leftovers::WITH_HIDDEN_FILES));
        }

        for parent in places(table, target.engine.work_root()) {
            let globs = Globs::default().and_in(&parent, &leftovers::of_rewrites(table));
            let stages = cx.storage.list_folders(globs, &cx).await?;
            found.extend(stages.iter().filter_map(|(folder, _)| leftovers::beside(&parent, folder)));
        }
        // After a RENAME, the history's folder is still named after the table's old name.
        if let Some(history) = history
            && !vacuum::all_kept(&history, cx).await?.is_empty()
        {
            found.insert((root.with_path(history.folder.0.path()), leftovers::OF_HISTORY));
        }
        Ok(Self { found, partitions, inside, is_guess })
    }
}

/// Where the table's side tables lie now, and where they lay before `commit.work_root` was set.
pub fn places(table: &Table, work_root: Option<Location>) -> BTreeSet<Location> {
    [None, work_root.as_ref()]
        .into_iter()
        .filter_map(|root| Place::for_moves(table, root)?.parent().cloned())
        .collect()
}
