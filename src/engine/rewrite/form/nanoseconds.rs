//! Reads the timestamps of files that Spark did not write, to find digits that it would cut.

use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::Failure;
use crate::plan::file_properties::nanoseconds::{self, TimestampScan, VECTORIZED_PARQUET};
use crate::plan::file_properties::{Loss, values};
use crate::spark::Session;
use crate::spark::listing::glob_of;
use crate::sql::quote;
use crate::table::Location;

pub(super) const FILES_PER_VIEW: usize = 1000;

/// Runs each scan on its files, until one finds nanoseconds.
pub(super) async fn find(
    rewrite: &mut Rewrite<'_>,
    scans: Vec<(TimestampScan, Vec<Location>)>,
    cx: Context<'_>,
) -> Result<Option<Loss>, Failure> {
    if scans.iter().all(|(_, files)| files.is_empty()) {
        return Ok(None);
    }
    cx.note("looking for nanoseconds");
    let view = quote::name(&rewrite.will_make_view("times", cx));
    let mut settings = rewrite.settings.for_one_step();
    let found = async {
        if rewrite.table.format() == "parquet" {
            settings.set(VECTORIZED_PARQUET, "false", cx).await?;
        }
        for (scan, files) in &scans {
            let Some(query) = scan.query(&view) else { continue };
            for files in files.chunks(FILES_PER_VIEW) {
                cx.run(&scan.create_view(&view, &glob_of(files))).await?;
                if let Some((file, column)) = values::read_file(&cx.run(&query).await?, files) {
                    return Ok(Some(nanoseconds::loss(file, &column)));
                }
            }
        }
        Ok(None)
    };
    let found = found.await;
    settings.restore(cx).await;
    found
}
