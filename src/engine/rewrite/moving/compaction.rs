//! The end of an OPTIMIZE's probe, which has found every file of the partitions that it names.

use std::collections::{BTreeMap, BTreeSet};

use super::touched::{self, Found};
use crate::engine::Context;
use crate::engine::rewrite::{Probed, Rewrite};
use crate::error::{Failure, Rejection, SqlState};
use crate::plan::lines::{Lines, Rewritten};
use crate::plan::touched::TouchedFile;
use crate::plan::{Changes, Effects, MAX_PLACED_FILES, compaction};
use crate::spark::listing::glob_of;
use crate::spark::{Session, query};
use crate::table::Table;
use crate::telemetry::Volume;

/// What an OPTIMIZE has found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    /// The files with rows, small or not.
    pub files: Volume,
    /// Its commit is sure to leave nothing to join.
    pub is_final: bool,
}

/// A file is joined whole or not at all.
pub async fn check_condition(table: &Table, changes: &Changes, cx: Context<'_>) -> Result<(), Failure> {
    let Some(query) = changes.partition_condition_query() else { return Ok(()) };
    match query::columns(&cx, &query).await {
        Err(error) if error.is_refusal() => {
            let message =
                format!("The WHERE of an OPTIMIZE may name only partition columns of {}.", table.name);
            Err(Rejection::new(SqlState::InvalidColumnReference, message).into())
        }
        described => Ok(described.map(drop)?),
    }
}

pub async fn choose(rewrite: &mut Rewrite<'_>, probed: &mut Probed, cx: Context<'_>) -> Result<(), Failure> {
    let table = rewrite.table;
    let mut files = touched::find(table, probed, true, cx).await?;
    let headers = headers(rewrite, &probed.changes, &files, cx).await?;
    // A file whose header was not found is like no other.
    let header = |file: &TouchedFile| {
        let path = file.path.path();
        headers.as_ref().map(|headers| headers.get(path).ok_or_else(|| path.to_owned()))
    };
    let is_final = compaction::assign_slots(table, files.values_mut(), rewrite.settings.full_file(), header);
    probed.survey = Survey { files: Volume::of(files.values().map(|file| file.status.bytes)), is_final };
    files.retain(|_, file| file.slot.is_some());
    probed.effects = Effects::rewriting(files.values().map(|file| file.effect.partition.clone()));
    probed.changes = probed.changes.keeping_all();
    probed.analysis.changes = probed.changes.clone();
    if files.is_empty() {
        cx.note("there are no small files to join");
    } else {
        // Spark would split small files to keep its cores busy, and their pieces would be sorted apart.
        rewrite.settings.set("spark.sql.files.minPartitionNum", "1", cx).await?;
        if table.is_read_by_serde() {
            rewrite.settings.read_files_whole(cx).await?;
        }
    }
    probed.joined = Some(files);
    Ok(())
}

/// If the table's files have headers: a digest of each small file's, by its path.
async fn headers(
    rewrite: &mut Rewrite<'_>,
    changes: &Changes,
    files: &Found,
    cx: Context<'_>,
) -> Result<Option<BTreeMap<String, String>>, Failure> {
    if rewrite.table.format() != "csv" {
        return Ok(None);
    }
    let lines = Lines::of(rewrite.table, changes, cx.version().await?.has_url_decode());
    let Some(lines) = lines.filter(Lines::has_header) else { return Ok(None) };
    let small = files.values().filter(|file| compaction::is_small(file, rewrite.settings.full_file()));
    let paths = match Vec::from_iter(small) {
        few if few.len() <= MAX_PLACED_FILES => few.iter().map(|file| file.path.clone()).collect(),
        many => Vec::from_iter(BTreeSet::from_iter(many.iter().map(|file| file.folder()))),
    };
    let view = rewrite.will_make_view("headers", cx);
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
