//! An ORC file names its calendar in a compressed footer, so the files of one kind may differ in it.

use super::inspect::{self, Ending, Kind};
use super::merged::is_by_position;
use super::nanoseconds::FILES_PER_VIEW;
use crate::engine::Context;
use crate::engine::workspace::{Scratch, Target};
use crate::error::Failure;
use crate::format::file_names::is_named_by_spark;
use crate::format::orc::Tail;
use crate::format::sample;
use crate::plan::file_properties::nanoseconds::TimestampScan;
use crate::plan::file_properties::{Risk, encryption, orc, values};
use crate::plan::globs::glob_of;
use crate::spark::Session;
use crate::sql::quote;
use crate::table::Type;

/// Looks for the proleptic mark in the files that were not sampled. Only files with old dates or times need a sample.
pub async fn find(
    target: &Target,
    scratch: &mut Scratch,
    kinds: &[Kind<Ending>],
    cx: Context<'_>,
) -> Result<Option<Risk>, Failure> {
    let table = &target.table;
    let unseen = kinds.iter().flat_map(|kind| kind.files.iter().filter(|file| **file != kind.sampled));
    let unseen = Vec::from_iter(unseen.filter(|file| !is_named_by_spark(file)).cloned());
    if unseen.is_empty() || !table.data_columns().any(|it| it.ty.has_atom(&Type::is_temporal)) {
        return Ok(None);
    }
    let scan = TimestampScan::of_old_orc_values(table, is_by_position(target));
    let view = quote::name(&scratch.will_make_view("dates", cx));
    let Some(query) = scan.files_query(&view) else { return Ok(None) };
    cx.note("looking for old dates");
    for files in unseen.chunks(FILES_PER_VIEW) {
        cx.run(&scan.create_view(table, &view, &glob_of(files))).await?;
        for batch in values::read_files(&cx.run(&query).await?, files).chunks(sample::MAX_FILES as usize) {
            let samples = inspect::take_samples(table, batch, batch.len() as u64, cx).await?;
            for file in batch {
                let sample = samples.iter().find(|sample| sample.file.path() == file.path());
                let tail = sample.and_then(|sample| Tail::read(&sample.tail));
                let tail = tail.ok_or_else(|| encryption::unknown(table, file))?;
                if let Some(risk) = orc::proleptic_risk(file, &tail) {
                    return Ok(Some(risk));
                }
            }
        }
    }
    Ok(None)
}
