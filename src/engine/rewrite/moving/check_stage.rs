//! The checks of a stage whose files will be moved, and the list of those files.

use std::collections::BTreeMap;

use super::MovePlan;
use crate::engine::Context;
use crate::engine::checksums::measure;
use crate::engine::journal::FolderMoves;
use crate::error::{Failure, Obstacle};
use crate::plan::{Measure, Tallies, Tasks, moves};
use crate::table::{Partition, Table};

/// For each partition that has rows: its folder below the stage's, and the names and sizes of the files there.
pub(super) type Staged = BTreeMap<Partition, (String, Vec<(String, u64)>)>;

/// Fails unless the stage has the rows that the probe predicts.
pub(super) async fn run(table: &Table, plan: &MovePlan, cx: Context<'_>) -> Result<Staged, Failure> {
    if plan.rows.is_empty() {
        return Ok(Staged::new());
    }
    cx.note("checking the stage");
    let work = &plan.work;
    let (staging, tasks) = (
        &plan.staging,
        Tasks::for_files(table, plan.rows.len(), plan.to_write, plan.staging.effects.arrivals()),
    );
    let query = match staging.may_alter_values {
        true => Measure::query(table, &[Measure::stage(table)], tasks),
        false => Measure::stage(table).count_query(table, tasks),
    };
    let listed = async {
        let listing = cx.lister().files(&[(work.0.clone(), Vec::new())]).await;
        listing.map_err(|error| Failure::hindered("the stage's files cannot be listed", error))
    };
    let (rows, listing) = cx.run_beside(&query, listed).await?;
    let [staged] = Measure::read(&rows)?;
    let counted = staged.partitions().map(|partition| (partition.clone(), staged.of(partition).rows));
    check_values(table, plan, &staged, cx).await?;
    if !counted.eq(plan.rows.clone()) {
        return Err(Failure::other_rows(&table.name));
    }

    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for (folder, name, status) in listing.iter() {
        by_folder.entry(folder).or_default().push((name.to_owned(), status.bytes));
    }
    let mut files = Staged::new();
    for partition in plan.rows.keys() {
        let mut folders = partition.folders_in(&work.0, table).into_iter();
        let (folder, mut names) =
            folders.find_map(|folder| by_folder.remove_entry(folder.path())).ok_or_else(unmatched)?;
        names.sort();
        let below = folder.strip_prefix(work.0.path()).unwrap_or_default().trim_start_matches('/');
        files.insert(partition.clone(), (below.into(), names));
    }
    let is_whole = by_folder.is_empty()
        && files.values().flat_map(|(_, names)| names).all(|(name, _)| moves::can_move(name));
    if is_whole { Ok(files) } else { Err(unmatched()) }
}

/// Gives each partition's staged files to the first of its `folders`.
pub(super) fn assign(mut staged: Staged, folders: &mut [FolderMoves]) {
    for moves in folders {
        (moves.staged_in, moves.new) = staged.remove(&moves.values).unwrap_or_default();
    }
}

/// Fails if the stage does not read back as what was selected for it.
async fn check_values(
    table: &Table,
    plan: &MovePlan,
    staged: &Tallies,
    cx: Context<'_>,
) -> Result<(), Failure> {
    if !plan.staging.may_alter_values {
        return Ok(());
    }
    let query = plan.staging.query(&plan.staging.effects.scope());
    let [selected] = measure(table, [Measure::selected(&query)], Tasks::Many, cx).await?;
    if selected.partitions().map(|it| selected.of(it).rows).sum::<u64>() != plan.rows.values().sum::<u64>() {
        Err(Failure::other_rows(&table.name))
    } else if selected != *staged {
        Err(Failure::altered_values(&table.name))
    } else {
        Ok(())
    }
}

fn unmatched() -> Failure {
    Obstacle::new("the stage's files do not lie in the folders that its partitions have by name").into()
}
