//! From the probe to the seal, for a commit that moves files. An obstacle here leaves the table unchanged.

mod check_stage;
pub(super) mod compaction;
mod folders;
mod links;
mod plan;
pub(super) mod restore;
mod surroundings;
mod touched;
mod work_folder;
pub(super) mod write;
mod writing;

use std::time::Duration;

pub use compaction::Survey;
pub use plan::MovePlan;
pub(super) use touched::Found;

use self::check_stage::Staged;
use super::probe::Probed;
use super::seal::{self, CheckedStage};
use super::{Rewrite, keeping};
use crate::engine::Context;
use crate::engine::commit::{Door, MoveFiles};
use crate::engine::journal::{Change, FolderMoves, Sweep, WorkFolder};
use crate::error::{Failure, FailureKind, Obstacle, SqlState};
use crate::plan::{Place, directories};
use crate::spark::Session;
use crate::table::{Location, Table};
use crate::telemetry::{Extent, Step, Volume};

/// A second door costs two statements, and saves one for each folder.
const FOLDERS_FOR_TWIN: usize = 3;

pub(super) async fn stage_and_check<'a>(
    rewrite: &mut Rewrite<'a>,
    probed: Probed,
    cx: Context<'_>,
) -> Result<CheckedStage<'a>, Failure> {
    let plan = Box::pin(MovePlan::build(rewrite, probed, cx.at(Step::Probe))).await?;

    let cx = cx.at(Step::Stage);
    let (table, sealing) = (rewrite.table, cx.at(Step::Seal));
    rewrite.will_make_door(table.name.door(cx.id));
    let (staging_time, mut helpers, staged) = match Box::pin(stage(rewrite, &plan, cx)).await {
        // A file that was removed or replaced shows as many kinds of failure.
        Err(failure) if matches!(failure.kind, FailureKind::Failed | FailureKind::Rejected) => {
            let changed = check_files(table, &plan.folders, cx).await.err();
            return Err(changed.filter(|it| it.kind == FailureKind::Conflict).unwrap_or(failure));
        }
        staged => staged?,
    };

    let (rows, MovePlan { staging, work, mut folders, summarised, .. }) = (plan.rows.values().sum(), plan);
    check_stage::assign(staged, &mut folders);
    if folders.iter().filter(|moves| !moves.old.is_empty()).count() >= FOLDERS_FOR_TWIN {
        let twin = table.name.twin_door(cx.id);
        rewrite.will_make_door(twin.clone());
        helpers.0.add_twin(Door::create(twin, rewrite.locked, &work, cx).await?);
    }
    let (done, time_zone) = (staging.effects.counts.into(), staging.time_zone);
    let moves = Moves { work, folders, summarised, helpers, rows, done, staging_time, time_zone };
    check_and_drain(rewrite, moves, sealing).await
}

/// A commit whose new files are ready.
struct Moves<'a> {
    work: WorkFolder,
    folders: Vec<FolderMoves>,
    summarised: Vec<Location>,
    helpers: (Door, Option<Sweep<'a>>),
    /// Those that were written to the stage.
    rows: u64,
    done: keeping::Work,
    staging_time: Duration,
    time_zone: String,
}

/// The last checks before the seal.
async fn check_and_drain<'a>(
    rewrite: &Rewrite<'a>,
    moves: Moves<'a>,
    cx: Context<'_>,
) -> Result<CheckedStage<'a>, Failure> {
    let Moves { work, mut folders, summarised, helpers: (door, sweep), rows, done, staging_time, time_zone } =
        moves;
    FolderMoves::share_asides(&mut folders);
    let replaced = Volume::of(folders.iter().flat_map(|moves| &moves.old).map(|(_, status)| status.bytes));
    let written = Volume::of(folders.iter().flat_map(|moves| &moves.new).map(|(_, bytes)| *bytes));
    let mut extent = Extent { written: Some(written), ..rewrite.extent(replaced) };
    cx.observer.learns(&extent);
    links::check(&folders).await?;
    let checksum = keeping::prepare(rewrite, &folders, cx).await?;
    let mut method = MoveFiles::new(rewrite.table, cx.id, work, folders, summarised, Some(door));
    method.outcome = cx.transaction.map(|transaction| transaction.outcome(&rewrite.table.name));
    let mut change = method.record(rows, cx).await.map_err(|error| {
        Failure::from(error).hindered(Obstacle::new("the list of moves cannot be written", Place::REMEDY))
    })?;

    seal::drain_readers(rewrite, cx).await?;
    let (is_same, is_unchanged) = tokio::join!(biased; seal::check_is_same_table(rewrite, cx), check_files(rewrite.table, method.folders(), cx));
    is_same.and(is_unchanged)?;
    if cx.is_cancelled() {
        return Err(Failure::cancelled());
    }
    if let Some(keeping) = keeping::of(rewrite, done, &extent, checksum, cx) {
        extent.version = Some(keeping.version.number);
        method.keep(keeping, &mut change);
    }
    Ok(CheckedStage {
        change: Change::Move(change),
        method: Box::new(method),
        extent,
        staging_time,
        time_zone,
        sweep,
    })
}

/// Fills and checks the stage, and makes what the commit needs. Returns how long the filling took.
async fn stage<'a>(
    rewrite: &mut Rewrite<'a>,
    plan: &MovePlan<'_>,
    cx: Context<'_>,
) -> Result<(Duration, (Door, Option<Sweep<'a>>), Staged), Failure> {
    let (table, locked, MovePlan { staging, writing, work, .. }) = (rewrite.table, rewrite.locked, plan);
    let helpers = Box::pin(work_folder::make_helpers(locked, table, &plan.folders, work, cx));
    let heap = rewrite.settings.heap();
    let check = || check_stage::run(table, plan, heap, cx.at(Step::Seal));
    let Some((writer, fill)) = &writing.through_writer else {
        let (time, helpers) = writing.plain.run(rewrite, staging, helpers, cx).await?;
        return Ok((time, helpers, check().await?));
    };
    let helpers = helpers.await?;
    rewrite.will_make_door(writer.clone());
    let written = async {
        Ok::<_, Failure>((fill.run(rewrite, staging, async { Ok(()) }, cx).await?.0, check().await?))
    };
    let first = match written.await {
        Ok((time, staged)) => return Ok((time, helpers, staged)),
        Err(failure) => failure,
    };
    if !matches!(first.kind, FailureKind::Failed | FailureKind::Conflict)
        && first.sql_state != SqlState::DataException
    {
        return Err(first);
    }
    cx.note(format!(
        "the files cannot be kept as they are ({}); writing them from their values",
        first.sql_state
    ));
    if let Err(mut second) = writing.prepare_plain(rewrite, staging, cx).await {
        let cause: String = first.message.chars().take(400).collect();
        second.message += &format!(" The lines had to be written anew, because copying them failed: {cause}");
        return Err(second);
    }
    cx.run(&directories::make_private(&work.folder)).await?;
    let (time, ()) = writing.plain.run(rewrite, staging, async { Ok(()) }, cx).await?;
    Ok((time, helpers, check().await?))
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
