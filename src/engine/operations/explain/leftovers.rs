//! Lists the folders that may hold rows of a table, and that a DELETE does not reach.

use std::collections::BTreeSet;

use crate::engine::Context;
use crate::engine::history::{self, vacuum};
use crate::engine::journal::History;
use crate::engine::workspace::Target;
use crate::error::Failure;
use crate::plan::{Place, leftovers};
use crate::spark::{Error, catalog};
use crate::storage::Globs;
use crate::table::{Location, Partition, Table};

const SHOWN: usize = 100;
const HEADING: &str = "Other folders that may hold rows";
const UNSEEN: &str = "Not searched: the trash, snapshots, old versions of objects, and unregistered folders with only hidden files";
/// How many partitions' locations are looked up, at one statement each. A dry run that finds no row serves as proof of
/// an erasure, and may take longer.
const LOOKED_UP: usize = 20;
const LOOKED_UP_FOR_PROOF: usize = 5000;

/// Returns whole lines of EXPLAIN's text.
pub(super) async fn list(target: &Target, is_proof: bool, cx: Context<'_>) -> Result<String, Failure> {
    let history = history::find(&target.table.name, cx).await?;
    match find(target, history, if is_proof { LOOKED_UP_FOR_PROOF } else { LOOKED_UP }, cx).await {
        Err(error) if error.is_refusal() => Ok(format!("{HEADING}: unknown. {}\n", error.for_log())),
        lines => Ok(lines?),
    }
}

async fn find(
    target: &Target,
    history: Option<History>,
    most: usize,
    cx: Context<'_>,
) -> Result<String, Error> {
    let table = &target.table;
    let root = &table.storage.location;
    let with_files = async |globs| {
        Ok::<_, Error>(Vec::from_iter(cx.storage.list_folders(globs, &cx).await?.into_iter().map(|it| it.0)))
    };
    let inside = with_files(Globs::of([root]).and_in(root, &leftovers::of_jobs(table))).await?;
    let names =
        if table.is_partitioned() { catalog::partition_names(&cx, &table.name).await? } else { Vec::new() };
    let mut read = Vec::new();
    for name in &names {
        let storage = match Partition::from_name(name)
            .filter(|it| names.len() <= most && !it.values().contains(&None))
        {
            Some(partition) => catalog::partition(&cx, &table.name, &partition.clause(table)).await?,
            None => None,
        };
        read.push(storage.map_or_else(|| root.join(name), |storage| storage.location));
    }
    let mut found = leftovers::inside(table, &inside, &read);
    let mut searched = BTreeSet::from_iter(
        inside.iter().map(|folder| root.with_path(folder.path())).chain(read.iter().cloned()),
    );
    searched.extend(read.iter().flat_map(|folder| {
        std::iter::successors(folder.parent(), Location::parent).take_while(|it| root.contains(it))
    }));
    searched.retain(|folder| !found.iter().any(|(other, _)| other != root && other.contains(folder)));
    searched.insert(root.clone());
    let searched = Vec::from_iter(searched);
    let hidden = leftovers::hidden_files();
    for folder in cx.which_exist(&searched, |globs, folder| globs.and_in(folder, &hidden), SHOWN).await? {
        found.insert((folder.clone(), leftovers::WITH_HIDDEN_FILES));
    }
    for parent in places(table, target.engine.work_root()) {
        let stages = with_files(Globs::default().and_in(&parent, &leftovers::of_rewrites(table))).await?;
        found.extend(stages.iter().filter_map(|folder| leftovers::beside(&parent, folder)));
    }
    // After a RENAME, the history's folder is still named after the table's old name.
    if let Some(history) = history
        && !vacuum::all_kept(&history, cx).await?.is_empty()
    {
        found.insert((root.with_path(history.folder.0.path()), leftovers::OF_HISTORY));
    }
    let lines: String =
        found.iter().take(SHOWN).map(|(folder, what)| format!("  {folder} ({what})\n")).collect();
    let doubt = if names.len() > most { ", if each partition lies under its own name" } else { "" };
    let count = BTreeSet::from_iter(found.iter().map(|(folder, _)| folder)).len();
    Ok(format!("{HEADING}: {count}{doubt}\n{lines}{UNSEEN}\n"))
}

/// Where the table's side tables lie now, and where they lay before `commit.work_root` was set.
fn places(table: &Table, work_root: Option<Location>) -> BTreeSet<Location> {
    [None, work_root.as_ref()]
        .into_iter()
        .filter_map(|root| Place::for_moves(table, root)?.parent().cloned())
        .collect()
}
