//! From the probe to the seal, for a commit that moves files. An [`Obstacle`] here leaves the table unchanged.

mod check_stage;
mod plan;
mod touched;

pub use plan::MovePlan;

use super::Rewrite;
use super::probe::Probed;
use super::seal::{self, CheckedStage};
use crate::engine::Context;
use crate::engine::commit::{Door, MoveFiles};
use crate::engine::journal::{Change, FolderMoves, WorkFolder};
use crate::error::{Failure, FailureKind, Obstacle};
use crate::plan::moves;
use crate::spark::query;
use crate::table::Table;
use crate::telemetry::{Extent, Step, Volume};

pub(super) async fn stage_and_check<'a>(
    rewrite: &mut Rewrite<'a>,
    probed: Probed,
    cx: Context<'_>,
) -> Result<CheckedStage<'a>, Failure> {
    let plan = MovePlan::build(rewrite, probed, cx.at(Step::Probe)).await?;

    let cx = cx.at(Step::Stage);
    check_rights(rewrite, &plan, cx).await?;
    let (work, door) = open_work_folder(rewrite, &plan, cx).await?;
    let (table, sealing) = (rewrite.table, cx.at(Step::Seal));
    let staged = async {
        let staging_time = plan.staging.fill(rewrite, &plan.fills, cx).await?;
        Ok::<_, Failure>((staging_time, check_stage::run(table, &plan, &work, sealing).await?))
    };
    let (staging_time, staged) = match staged.await {
        // Spark fails in many ways on a file that was removed or replaced.
        Err(failure) if failure.kind == FailureKind::Failed => {
            let changed = check_files(table, &plan.folders, cx).await.err();
            return Err(changed.filter(|it| it.kind == FailureKind::Conflict).unwrap_or(failure));
        }
        staged => staged?,
    };

    let cx = sealing;
    let (rows, MovePlan { staging, mut folders, summarised, extent, .. }) = (plan.rows.values().sum(), plan);
    check_stage::assign(staged, &mut folders);
    let written = Volume::of(folders.iter().flat_map(|moves| &moves.new).map(|(_, bytes)| *bytes));
    let extent = Extent { written: Some(written), ..extent };
    cx.observer.learns(&extent);
    let method = MoveFiles::new(table, cx.id, work, folders, summarised, Some(door));
    let change = method
        .record(rows, cx)
        .await
        .map_err(|error| Failure::hindered("the list of moves cannot be written", error))?;

    seal::drain_readers(rewrite, cx).await?;
    seal::check_is_same_table(rewrite, cx).await?;
    check_files(table, method.folders(), cx).await?;
    if cx.is_cancelled() {
        return Err(Failure::cancelled());
    }
    Ok(CheckedStage {
        change: Change::Move(change),
        method: Box::new(method),
        extent,
        staging_time,
        time_zone: staging.time_zone,
    })
}

/// Fails unless each old file is as it was read, and no new file's name is taken.
async fn check_files(table: &Table, folders: &[FolderMoves], cx: Context<'_>) -> Result<(), Failure> {
    let wanted: Vec<_> = folders.iter().map(|moves| (moves.folder.clone(), moves.names())).collect();
    let now = cx.lister().files(&wanted).await?;
    let is_as_planned = |FolderMoves { folder, old, new, .. }: &FolderMoves| {
        old.iter().all(|(name, status)| now.get(folder, name).is_some_and(|now| now.is(*status)))
            && new.iter().all(|(name, _)| now.get(folder, name).is_none())
    };
    if folders.iter().all(is_as_planned) { Ok(()) } else { Err(Failure::conflict(&table.name, "changed")) }
}

/// Moving a file asks no authorizer about the table that it belongs to.
async fn check_rights(rewrite: &Rewrite<'_>, plan: &MovePlan, cx: Context<'_>) -> Result<(), Failure> {
    let table = rewrite.table;
    if let Some(first) = plan.folders.first() {
        query::rehearse(&cx, &moves::empty_write(table, &first.values)).await?;
    }
    if let Some(new) = plan.folders.iter().find(|moves| moves.is_new) {
        let added = query::rehearse(&cx, &moves::add_partitions(table, &[(&new.values, &new.folder)])).await;
        added.map_err(|error| Failure::hindered("a partition cannot be added", error))?;
    }
    Ok(())
}

async fn open_work_folder(
    rewrite: &mut Rewrite<'_>,
    plan: &MovePlan,
    cx: Context<'_>,
) -> Result<(WorkFolder, Door), Failure> {
    if cx.is_cancelled() {
        return Err(Failure::cancelled());
    }
    let work = match rewrite.create_external(&plan.staging.stage, plan.work.0.clone(), cx).await {
        Ok(folder) if folder.is(&plan.work.0) => plan.work.clone(),
        Ok(_) => {
            return Err(Obstacle::new("the catalog has put the stage elsewhere than it was asked to").into());
        }
        Err(failure) if failure.kind == FailureKind::Failed => {
            let reason =
                "Spark cannot make the stage beside the table. Set commit.work_root to choose another folder";
            return Err(Failure { obstacle: Some(Obstacle::new(reason)), ..failure });
        }
        Err(failure) => return Err(failure),
    };
    let (table, name) = (rewrite.table, rewrite.table.name.door(cx.id));
    rewrite.will_make_door(name.clone());
    let door = Door::create(name, &table.name, &work, cx).await;
    let mut door = door.map_err(|error| Failure::hindered("an external Hive table cannot be made", error))?;
    let rehearsed = door.rehearse(&table.storage.location, &work, cx).await;
    rehearsed.map_err(|error| Failure::hindered("LOAD DATA is refused", error))?;
    Ok((work, door))
}
