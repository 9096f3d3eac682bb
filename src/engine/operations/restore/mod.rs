//! RESTORE: a commit whose new files come out of the table's history.

mod restoring;
mod undo;

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use async_trait::async_trait;

use self::restoring::{Restored, Restoring};
use super::explain::{EMULATED, Explained};
use crate::engine::history::{self, records};
use crate::engine::journal::{FolderMoves, History};
use crate::engine::rewrite::{self, Intent, Operation, Reads, TableChange};
use crate::engine::stage::NewFiles;
use crate::engine::stage::{FileChange, VersionCounts, surroundings, work_folder};
use crate::engine::workspace::{Report, Scratch, Target};
use crate::engine::{Answer, Context, Engine, Job, probe, rights};
use crate::error::{Failure, Rejection, SqlState};
use crate::plan;
use crate::spark::Session;
use crate::sql::AsOf;
use crate::table::{SideTable, Table};
use crate::telemetry::Step;

pub struct Restore {
    /// As it was before the lock was taken.
    pub table: Table,
    pub as_of: AsOf,
}

struct RestorePlan {
    history: History,
    /// The version that the table goes back to.
    number: u64,
    restored: Restored,
    folders: Vec<FolderMoves>,
}

#[async_trait]
impl Job for Restore {
    async fn run(&self, engine: &Engine, cx: Context<'_>) -> Result<Answer, Failure> {
        let Restored { table, removed, returned, outside_files, version } =
            rewrite::run(engine, self, cx).await?.reply;
        let values = [
            ("table_size_after_restore", table.bytes),
            ("num_of_files_after_restore", table.files),
            ("num_removed_files", removed.files),
            ("num_restored_files", returned.files),
            ("removed_files_size", removed.bytes),
            ("restored_files_size", returned.bytes),
            ("num_outside_files", outside_files),
            ("version", version),
        ];
        Ok(Answer::one_row(values, None))
    }
}

#[async_trait]
impl Operation for Restore {
    type Reply = Restored;

    fn intent(&self) -> Intent<'_> {
        Intent::new("RESTORE".into(), &self.table, Reads::Target)
    }

    async fn prepare<'t>(
        &self,
        target: &'t Target,
        scratch: &mut Scratch,
        _: &mut Report,
        cx: Context<'_>,
    ) -> Result<(Restored, TableChange<'t>), Failure> {
        let cx = scratch.will_list(target, cx);
        let RestorePlan { history, number, restored, folders } = self.plan(target, scratch, cx).await?;
        let counts = VersionCounts { restored: Some(number), ..VersionCounts::default() };
        cx.note(format!(
            "going back to version {number}: {} leave, and {} return",
            restored.removed, restored.returned
        ));
        if folders.is_empty() {
            return Ok((restored, TableChange::Version(history, counts)));
        }

        let cx = cx.at(Step::Stage);
        let work = work_folder::choose(target, Some(&history), cx)?.taking_from(&history.folder);
        let summarised =
            surroundings::check(&target.table, folders.iter().map(|it| it.folder.clone()), cx).await?;
        surroundings::check_are_apart(&folders, &work)?;
        scratch.will_make(&target.table, SideTable::Stage, Some(work.root.clone()));
        work_folder::make_stage(target, &work, cx).await?;
        let (_, time_zone) = probe::now(cx).await?;
        let history = Some(history);
        let change = FileChange {
            new_files: NewFiles::Kept,
            folders,
            counts,
            staged_rows: 0,
            work,
            history,
            summarised,
            staging_time: Duration::ZERO,
            time_zone,
        };
        Ok((restored, TableChange::Files(change)))
    }
}

#[async_trait]
impl Explained for Restore {
    async fn explain(
        &self,
        target: &Target,
        scratch: &mut Scratch,
        _: &mut Report,
        _: &AtomicUsize,
        cx: Context<'_>,
    ) -> Result<String, Failure> {
        let RestorePlan { number, restored, .. } = self.plan(target, scratch, cx).await?;
        let Restored { removed, returned, outside_files, .. } = restored;
        Ok(format!(
            "{EMULATED}Version restored: {number}\nFiles removed: {removed}\nFiles restored: {returned}\n\
             Files that came around the proxy, and stay: {outside_files}\n"
        ))
    }
}

impl Restore {
    async fn plan(
        &self,
        target: &Target,
        scratch: &mut Scratch,
        cx: Context<'_>,
    ) -> Result<RestorePlan, Failure> {
        let table = &target.table;
        rights::check_write(table, None, cx).await?;
        scratch.settings.write_safely(table, cx).await?;
        let history = target.open_history(cx).await?.ok_or_else(|| history::is_off(&table.name))?;
        let number = number(table, &history, &self.as_of, cx).await?;
        let restoring = Restoring { table, history: &history, number };
        let (version, undo) = restoring.undo(cx).await?;
        let listing = restoring.check_files(&undo, cx).await?;
        let mut folders = restoring.folders(target, &undo, &listing, cx).await?;
        FolderMoves::group(&mut folders, &Vec::from_iter(undo.exchanges.iter().cloned()));
        let restored = restoring.reply(&undo, &listing, version.time.max(version.newest), cx).await?;
        Ok(RestorePlan { history, number, restored, folders })
    }
}

async fn number(table: &Table, history: &History, as_of: &AsOf, cx: Context<'_>) -> Result<u64, Failure> {
    let name = &table.name;
    let oldest = history.oldest;
    let latest = history.latest();
    let refuse = |message: String| Err(Rejection::new(SqlState::OutOfRange, message).into());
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
