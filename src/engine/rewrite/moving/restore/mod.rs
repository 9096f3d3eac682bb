//! RESTORE: a commit whose new files are ones that the table's history has kept.

mod restoring;
mod undo;

use std::time::Duration;

use self::restoring::Restoring;
use super::{Moves, check_and_drain, surroundings, work_folder};
use crate::engine::history::{self, records};
use crate::engine::journal::{FolderMoves, History};
use crate::engine::rewrite::seal::CheckedStage;
use crate::engine::rewrite::{Done, Rewrite, analyse, keeping};
use crate::engine::{Context, rights};
use crate::error::{Failure, Rejection, SqlState};
use crate::plan;
use crate::spark::Session;
use crate::sql::AsOf;
use crate::table::{SideTable, Table};
use crate::telemetry::{Extent, Step, Volume};

const OUT_OF_RANGE: SqlState = SqlState::OutOfRange;

/// What a RESTORE replies with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restored {
    /// The files in the table's folder afterwards.
    pub table: Volume,
    pub removed: Volume,
    pub returned: Volume,
    /// Those that came around the proxy after the restored version, and stay.
    pub outside_files: u64,
    /// The one that it makes.
    pub version: u64,
}

pub struct RestorePlan {
    /// The version that it goes back to.
    pub number: u64,
    pub restored: Restored,
    folders: Vec<FolderMoves>,
}

pub async fn stage_and_check<'a>(
    rewrite: &mut Rewrite<'a>,
    as_of: &AsOf,
    cx: Context<'_>,
) -> Result<(Done, Option<CheckedStage<'a>>), Failure> {
    let (table, cx) = (rewrite.table, rewrite.will_list(cx).at(Step::Probe));
    let RestorePlan { number, restored, folders } = RestorePlan::build(rewrite, as_of, cx).await?;
    let (reply, done) = (
        Done { restored, ..Done::default() },
        keeping::Work { restored: Some(number), ..Default::default() },
    );
    cx.note(format!(
        "going back to version {number}: {} leave, and {} return",
        restored.removed, restored.returned
    ));
    if folders.is_empty() {
        let extent = Extent { version: Some(restored.version), ..rewrite.extent(Volume::default()) };
        if let (Some(keeping), Some(history)) =
            (keeping::of(rewrite, done, &extent, None, cx), &mut rewrite.history)
        {
            records::append(history, keeping.version, Vec::new(), cx).await?;
        }
        cx.observer.learns(&extent);
        return Ok((reply, None));
    }

    let (work, cx) = (work_folder::choose(rewrite, cx)?, cx.at(Step::Stage));
    let summarised = surroundings::check(table, folders.iter().map(|it| it.folder.clone()), cx).await?;
    surroundings::check_are_apart(&folders, &work)?;
    rewrite.will_make(SideTable::Stage, Some(work.root.clone()));
    work_folder::make_stage(rewrite.locked, table, &work, cx).await?;
    rewrite.will_make_door(table.name.door(cx.id));
    let helpers = work_folder::make_helpers(rewrite.locked, table, &folders, &work, cx).await?;
    let (_, time_zone) = analyse::now(cx).await?;
    let moves =
        Moves { work, folders, summarised, helpers, rows: 0, done, staging_time: Duration::ZERO, time_zone };
    Ok((reply, Some(check_and_drain(rewrite, moves, cx.at(Step::Seal)).await?)))
}

impl RestorePlan {
    pub async fn build(rewrite: &mut Rewrite<'_>, as_of: &AsOf, cx: Context<'_>) -> Result<Self, Failure> {
        let table = rewrite.table;
        rights::check_write(table, None, cx).await?;
        rewrite.settings.write_safely(table, cx).await?;
        keeping::open(rewrite, cx).await?;
        let history = rewrite.history.as_ref().ok_or_else(|| history::is_off(&table.name))?;
        let number = number(table, history, as_of, cx).await?;
        let restoring = Restoring { table, history, number };
        let (version, undo) = restoring.undo(cx).await?;
        let listing = restoring.check_files(&undo, cx).await?;
        let mut folders = restoring.folders(rewrite, &undo, &listing, cx).await?;
        FolderMoves::group(&mut folders, &Vec::from_iter(undo.exchanges.iter().cloned()));
        let restored = restoring.reply(&undo, &listing, version.time.max(version.newest), cx).await?;
        Ok(Self { number, restored, folders })
    }
}

async fn number(table: &Table, history: &History, as_of: &AsOf, cx: Context<'_>) -> Result<u64, Failure> {
    let (name, oldest, latest) = (&table.name, history.oldest, history.latest());
    let refuse = |message: String| Err(Rejection::new(OUT_OF_RANGE, message).into());
    if let Some(operation) = &history.interrupted_by {
        return refuse(format!(
            "No version of {name} can be restored, because its history does not cover a later {operation}."
        ));
    }
    let range =
        format!("The versions that can be restored are {oldest} to {latest}: see DESCRIBE HISTORY {name}.");
    let time = match as_of {
        AsOf::Version(number) if history.can_restore(*number) => return Ok(*number),
        AsOf::Version(number) if *number > latest => {
            return refuse(format!("{name} has no version {number}. {range}"));
        }
        AsOf::Version(number) => {
            return refuse(format!("Version {number} of {name} cannot be restored any more. {range}"));
        }
        AsOf::Timestamp(time) => cx.run(&plan::history::time_query(time)).await?.pop().unwrap_or_default(),
    };
    match Vec::from_iter(time.iter().flatten().filter_map(|it| it.parse::<i64>().ok()))[..] {
        [time, now] if time > now => refuse("TIMESTAMP AS OF gives a time in the future.".into()),
        [time, _] => match records::around(history, oldest..=latest, time, cx).await? {
            [Some(version), _] => Ok(version.number),
            _ => refuse(format!("That time is before the first version of {name} that is kept. {range}")),
        },
        _ => Err(Rejection::new(
            SqlState::InvalidDatetime,
            "TIMESTAMP AS OF needs a time such as '2025-01-31 12:00:00'.",
        )
        .into()),
    }
}
