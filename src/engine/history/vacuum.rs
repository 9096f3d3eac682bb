//! Deletes kept files for good: those that have expired, or all, with their history.

use std::time::Duration;

use super::{millis, now, records, store};
use crate::engine::journal::stored::history as stored;
use crate::engine::journal::{History, HistoryFolder, LockedTable};
use crate::engine::{Context, Engine};
use crate::error::{Failure, FailureKind, SqlState};
use crate::spark::Error;
use crate::spark::listing::Globs;
use crate::table::{Contents, Location};
use crate::telemetry::Volume;

/// A version's kept files lead back to the one before, and expire a retention after it replaced them.
pub struct Expired {
    /// Up to this version they have.
    pub through: u64,
    /// How long until those of the next one do.
    pub next: Option<Duration>,
}

pub async fn expired(
    engine: &Engine,
    history: &History,
    retention: Duration,
    cx: Context<'_>,
) -> Result<Expired, Error> {
    if retention.is_zero() {
        // Another proxy's clock may be ahead.
        return Ok(Expired { through: history.latest(), next: None });
    }
    let time = now(engine).saturating_sub(millis(retention));
    let [last, next] =
        records::around(history, history.vacuumed.saturating_add(1)..=history.latest(), time, cx).await?;
    Ok(Expired {
        through: last.map_or(history.vacuumed, |version| version.number),
        next: next.map(|version| Duration::from_millis(version.time.abs_diff(time))),
    })
}

/// The folders that hold the files which the versions up to `through` keep.
pub async fn kept(
    history: &History,
    through: u64,
    cx: Context<'_>,
) -> Result<Vec<(Location, Contents)>, Error> {
    let add = |globs: Globs, number| globs.and_in(&history.folder.version(number), &[HistoryFolder::KEPT]);
    cx.lister().contents((history.vacuumed.saturating_add(1)..=through).fold(Globs::default(), add)).await
}

pub async fn all_kept(history: &History, cx: Context<'_>) -> Result<Vec<(Location, Contents)>, Error> {
    if history.is_copy {
        return Ok(Vec::new());
    }
    cx.lister()
        .contents(Globs::default().and_in(&history.folder.0, &[format!("_*/{}", HistoryFolder::KEPT)]))
        .await
}

pub fn volume(folders: &[(Location, Contents)]) -> Volume {
    folders
        .iter()
        .fold(Volume::default(), |all, (_, it)| all.and(Volume { files: it.files, bytes: it.bytes }))
}

/// Deletes what the versions up to `through` keep. It first records that they cannot be undone any more.
pub async fn run(
    locked: LockedTable<'_>,
    history: &mut History,
    through: u64,
    cx: Context<'_>,
) -> Result<Volume, Failure> {
    if through > history.oldest {
        history.oldest = through;
        store(history, &stored::oldest(through), cx).await?;
    }
    let mut deleted = Volume::default();
    while history.vacuumed < through {
        let last = through.min(history.vacuumed + records::AT_ONCE as u64);
        deleted = deleted.and(volume(&kept(history, last, cx).await?));
        let folders =
            Vec::from_iter((history.vacuumed + 1..=last).map(|number| history.folder.version(number)));
        delete(locked, &folders, cx).await?;
        check_are_gone(&kept(history, last, cx).await?)?;
        history.vacuumed = last;
        store(history, &stored::vacuumed(last), cx).await?;
    }
    Ok(deleted)
}

/// It is marked first, so that no table takes up what is left of it after a crash.
pub async fn remove(locked: LockedTable<'_>, history: &History, cx: Context<'_>) -> Result<(), Failure> {
    let cx = cx.uncancellable();
    if !history.is_copy {
        cx.note(format!("deleting {} and the files that it keeps", history.name));
        store(history, &stored::removed(&history.folder), cx).await?;
        delete(locked, std::slice::from_ref(&history.folder.0), cx).await?;
        check_are_gone(&all_kept(history, cx).await?)?;
    }
    locked.drop_tables(std::slice::from_ref(&history.name), cx).await
}

/// Recovery drops the sweep, if that is left.
async fn delete(locked: LockedTable<'_>, folders: &[Location], cx: Context<'_>) -> Result<(), Failure> {
    locked.delete_or_empty(folders, cx).await.inspect_err(|_| locked.engine.schedule_recovery(locked.name))
}

/// In HDFS's safe mode a DROP reports success, and deletes nothing.
fn check_are_gone(left: &[(Location, Contents)]) -> Result<(), Failure> {
    let Some((folder, _)) = left.first() else { return Ok(()) };
    let message =
        format!("Spark did not delete the kept files in {folder}. They are deleted when that works again.");
    Err(Failure::new(FailureKind::Failed, SqlState::IoError, message))
}
