//! The end of an OPTIMIZE's probe, which has found every file of the partitions that it names.

use super::touched;
use crate::engine::Context;
use crate::engine::rewrite::{Probed, Rewrite};
use crate::error::{Failure, Rejection};
use crate::plan::{Changes, Effects, compaction};
use crate::spark::query;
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
            Err(Rejection::new("42P10", message).into())
        }
        described => Ok(described.map(drop)?),
    }
}

pub async fn choose(rewrite: &mut Rewrite<'_>, probed: &mut Probed, cx: Context<'_>) -> Result<(), Failure> {
    let table = rewrite.table;
    let mut files = touched::find(table, probed, true, cx).await?;
    let is_final = compaction::assign_slots(table, files.values_mut(), rewrite.settings.full_file());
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
