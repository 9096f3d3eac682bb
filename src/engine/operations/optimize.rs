//! OPTIMIZE: rewrites that join small files, until none is left to join.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;

use async_trait::async_trait;

use super::explain::{self, Explained};
use crate::engine::probe::{self, Probed, touched_files};
use crate::engine::rewrite::{self, Done, Intent, NamedFiles, Operation, Reads, TableChange};
use crate::engine::stage::by_file;
use crate::engine::workspace::{Report, Scratch, Target};
use crate::engine::{Answer, Context, Engine, Job};
use crate::error::{Failure, Rejection, SqlState};
use crate::plan::globs::glob_of;
use crate::plan::lines::{Lines, Rewritten};
use crate::plan::touched::{TouchedFile, TouchedFiles};
use crate::plan::{Changes, Counts, Effects, MAX_PLACED_FILES, compaction};
use crate::spark::Session;
use crate::sql::Dml;
use crate::table::{Location, Table};
use crate::telemetry::Volume;

/// Without a limit OPTIMIZE might never end, since other writers may go on adding small files.
const MAX_PASSES: usize = 200;

pub struct Optimize {
    /// As it was before the lock was taken.
    pub table: Table,
    /// OPTIMIZE is planned as an UPDATE that changes no value, in the partitions that the statement names.
    pub dml: Dml,
}

/// What one pass has found in the partitions that the statement names.
pub struct CompactionCandidates {
    /// The files with rows, small or not.
    files: Volume,
    /// The pass is sure to leave nothing to join.
    is_final: bool,
}

#[async_trait]
impl Job for Optimize {
    /// Joined files often shrink, so one pass may leave small files. Each pass is a commit of its own.
    async fn run(&self, engine: &Engine, cx: Context<'_>) -> Result<Answer, Failure> {
        let mut before = None;
        let mut after = Volume::default();
        let mut all_passes = None;
        for _ in 0..MAX_PASSES {
            let Done { reply: found, extent } = rewrite::run(engine, self, cx).await?;
            before = before.or(Some(found.files));
            after = found.files;
            let Some(extent) = extent else { break };
            let replaced = extent.replaced;
            let written = extent.written.unwrap_or_default();
            after = after.without(replaced).and(written);
            all_passes = Some(extent.after(all_passes));
            all_passes.iter().for_each(|it| cx.observer.learns(it));
            if found.is_final || written.files >= replaced.files {
                break;
            }
        }
        let before = before.unwrap_or_default();
        let values = [
            ("files_before", before.files),
            ("bytes_before", before.bytes),
            ("files_after", after.files),
            ("bytes_after", after.bytes),
        ];
        Ok(Answer::one_row(values, Some(Counts::default())))
    }
}

#[async_trait]
impl Operation for Optimize {
    type Reply = CompactionCandidates;

    fn intent(&self) -> Intent<'_> {
        let needs_named_files = Some(NamedFiles {
            reason: "OPTIMIZE only moves files",
            remedy: "INSERT OVERWRITE the table from itself to join its files",
        });
        Intent {
            needs_named_files,
            ..Intent::new("OPTIMIZE".into(), &self.table, Reads::Expressions(&self.dml))
        }
    }

    async fn prepare<'t>(
        &self,
        target: &'t Target,
        scratch: &mut Scratch,
        report: &mut Report,
        cx: Context<'_>,
    ) -> Result<(Self::Reply, TableChange<'t>), Failure> {
        let (found, probed) = self.probe(target, scratch, report, cx).await?;
        if probed.effects.is_empty() {
            return Ok((found, TableChange::Nothing));
        }
        Ok((found, TableChange::Files(Box::pin(by_file::stage(target, scratch, report, probed, cx)).await?)))
    }
}

#[async_trait]
impl Explained for Optimize {
    async fn explain(
        &self,
        target: &Target,
        scratch: &mut Scratch,
        report: &mut Report,
        sent: &AtomicUsize,
        cx: Context<'_>,
    ) -> Result<String, Failure> {
        let (_, probed) = self.probe(target, scratch, report, cx).await?;
        explain::rows(target, scratch, report, probed, sent, cx).await
    }
}

impl Optimize {
    async fn probe(
        &self,
        target: &Target,
        scratch: &mut Scratch,
        report: &mut Report,
        cx: Context<'_>,
    ) -> Result<(CompactionCandidates, Probed<'_>), Failure> {
        let prepared = probe::prepare(target, scratch, &self.dml, cx).await?;
        // A file is joined whole or not at all.
        if !probe::selects_whole_partitions(&prepared.analysis.changes, cx).await? {
            let message =
                format!("The WHERE of an OPTIMIZE may name only partition columns of {}.", target.table.name);
            return Err(Rejection::new(SqlState::InvalidColumnReference, message).into());
        }
        let mut probed = probe::find_rows(target, scratch, prepared, cx).await?;
        let found = Box::pin(choose_files(target, scratch, &mut probed, cx)).await?;
        probed.check_limits(target, report)?;
        Ok((found, probed))
    }
}

/// Narrows the probe, which has found every file of the partitions, to the small files that can be joined.
async fn choose_files(
    target: &Target,
    scratch: &mut Scratch,
    probed: &mut Probed<'_>,
    cx: Context<'_>,
) -> Result<CompactionCandidates, Failure> {
    let table = &target.table;
    let mut files = touched_files::find(table, probed, true, cx).await?;
    let headers = headers(target, scratch, &probed.changes, &files, cx).await?;
    // A file whose header was not found is joined with no other file.
    let header = |file: &TouchedFile| {
        let path = file.path.path();
        headers.as_ref().map(|headers| headers.get(path).ok_or_else(|| path.to_owned()))
    };
    let rights = kinds_of_rights(target, &files, cx).await?;
    let kind = |file: &TouchedFile| (rights.get(&file.path), header(file));
    let mut is_final = compaction::assign_slots(table, files.values_mut(), target.settings.full_file(), kind);
    // A partition's new files all get the same rights, so each pass joins files of one kind there.
    let mut chosen = BTreeMap::new();
    for file in files.values_mut().filter(|file| file.slot.is_some()) {
        let own = rights.get(&file.path);
        if *chosen.entry(file.effect.partition.clone()).or_insert(own) != own {
            file.slot = None;
            is_final = false;
        }
    }
    let found =
        CompactionCandidates { files: Volume::of(files.values().map(|file| file.status.bytes)), is_final };
    files.retain(|_, file| file.slot.is_some());
    probed.effects = Effects::rewriting(files.values().map(|file| file.effect.partition.clone()));
    probed.changes = probed.changes.keeping_all();
    probed.analysis.changes = probed.changes.clone();
    if files.is_empty() {
        cx.note("there are no small files to join");
    } else {
        // Spark would split small files to keep its cores busy, and the pieces of a file would not stay together.
        scratch.settings.set("spark.sql.files.minPartitionNum", "1", cx).await?;
        if table.is_read_by_serde() {
            scratch.settings.read_files_whole(cx).await?;
        }
    }
    probed.chosen_files = Some(files);
    Ok(found)
}

/// A text for each small file that is equal for files with equal rights. Empty if the storage shows no rights.
async fn kinds_of_rights(
    target: &Target,
    files: &TouchedFiles,
    cx: Context<'_>,
) -> Result<BTreeMap<Location, String>, Failure> {
    let small = files.values().filter(|file| compaction::is_small(file, target.settings.full_file()));
    let paths = Vec::from_iter(small.map(|file| file.path.clone()));
    let kinds = cx.storage.kinds_of_rights(paths.clone(), &cx).await?;
    Ok(paths.into_iter().zip(kinds.unwrap_or_default()).collect())
}

/// A digest of each small file's header, by the file's path. `None` if the table's files have no headers.
async fn headers(
    target: &Target,
    scratch: &mut Scratch,
    changes: &Changes,
    files: &TouchedFiles,
    cx: Context<'_>,
) -> Result<Option<BTreeMap<String, String>>, Failure> {
    if target.table.format() != "csv" {
        return Ok(None);
    }
    let lines = Lines::of(&target.table, changes, cx.version().await?.has_url_decode());
    let Some(lines) = lines.filter(Lines::has_header) else { return Ok(None) };
    let small = files.values().filter(|file| compaction::is_small(file, target.settings.full_file()));
    let paths = match Vec::from_iter(small) {
        few if few.len() <= MAX_PLACED_FILES => few.iter().map(|file| file.path.clone()).collect(),
        many => Vec::from_iter(BTreeSet::from_iter(many.iter().map(|file| file.folder()))),
    };
    let view = scratch.will_make_view("headers", cx);
    let mut headers = BTreeMap::new();
    for batch in paths.chunks(MAX_PLACED_FILES) {
        cx.run(&lines.view(&view, &glob_of(batch), Rewritten::All)).await?;
        for row in cx.run(&lines.headers_query(&view)).await? {
            if let Ok([Some(path), Some(digest)]) = <[_; 2]>::try_from(row) {
                headers.insert(path, digest);
            }
        }
    }
    Ok(Some(headers))
}
