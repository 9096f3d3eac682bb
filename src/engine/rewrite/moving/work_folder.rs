//! Makes the stage, the door and the sweep, and finds out whether the user may use them.

use crate::engine::Context;
use crate::engine::commit::Door;
use crate::engine::journal::{FolderMoves, LockedTable, Sweep, WorkFolder, stored};
use crate::engine::rewrite::{Rewrite, Task, create};
use crate::error::{Failure, FailureKind, Obstacle};
use crate::plan::{Place, moves, side_tables};
use crate::spark::query;
use crate::table::{SideTable, Table};

pub(super) fn choose(rewrite: &Rewrite<'_>, cx: Context<'_>) -> Result<WorkFolder, Obstacle> {
    let place = Place::for_moves(rewrite.table, rewrite.locked.engine.work_root().as_ref());
    let folder = place.and_then(|place| place.folder(rewrite.table, SideTable::Stage, cx.id));
    let work = WorkFolder::new(folder.ok_or_else(|| Obstacle::new("there is no place for the stage"))?);
    let Some(history) = &rewrite.history else { return Ok(work) };
    Ok(work.keeping_in(
        &history.folder,
        (history.latest() + 1, cx.id),
        matches!(rewrite.task, Task::Restore(_)),
    ))
}

pub(super) async fn make_stage(table: &Table, work: &WorkFolder, cx: Context<'_>) -> Result<(), Failure> {
    let stage = side_tables::stage(table, &stored::open(cx.id, &table.name));
    match create::external(table, &stage, &work.folder, cx).await {
        Ok(folder) if folder.is(&work.folder) => Ok(()),
        Ok(_) => Err(Obstacle::new("the catalog has put the stage elsewhere than it was asked to").into()),
        Err(failure) if failure.kind == FailureKind::Failed => {
            let reason =
                "Spark cannot make the stage beside the table. Set commit.work_root to choose another folder";
            Err(Failure { obstacle: Some(Obstacle::new(reason)), ..failure })
        }
        Err(failure) => Err(failure),
    }
}

pub(super) async fn make_helpers<'a>(
    locked: LockedTable<'a>,
    table: &Table,
    folders: &[FolderMoves],
    work: &WorkFolder,
    cx: Context<'_>,
) -> Result<(Door, Option<Sweep<'a>>), Failure> {
    check_rights(table, folders, cx).await?;
    let door = Door::create(table.name.door(cx.id), &table.name, work, cx).await;
    let mut door = door.map_err(|error| Failure::hindered("an external Hive table cannot be made", error))?;
    // A metastore that could make a folder in the private one has the rights of Spark's user.
    // A transaction deletes nothing until it ends.
    let can_sweep = door.points_at(&work.old(0)) && cx.transaction.is_none();
    let rehearsed = door.rehearse(&table.storage.location, work, cx).await;
    rehearsed.map_err(|error| Failure::hindered("LOAD DATA is refused", error))?;
    Ok((door, if can_sweep { Sweep::prepare(locked, &work.folder, cx).await? } else { None }))
}

/// Moving a file asks no authorizer about the table that it belongs to.
async fn check_rights(table: &Table, folders: &[FolderMoves], cx: Context<'_>) -> Result<(), Failure> {
    if let Some(first) = folders.first() {
        query::rehearse(&cx, &moves::empty_write(table, &first.values)).await?;
    }
    if let Some(new) = folders.iter().find(|moves| moves.is_new) {
        let added = query::rehearse(&cx, &moves::add_partitions(table, &[(&new.values, &new.folder)])).await;
        added.map_err(|error| Failure::hindered("a partition cannot be added", error))?;
    }
    Ok(())
}
