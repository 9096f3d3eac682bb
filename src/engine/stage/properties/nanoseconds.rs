//! Reads the timestamps of files that Spark did not write, to find digits that it would cut.

use crate::engine::Context;
use crate::engine::workspace::{Scratch, Target};
use crate::error::Failure;
use crate::plan::file_properties::nanoseconds::{self, TimestampScan, VECTORIZED_PARQUET};
use crate::plan::file_properties::{Loss, values};
use crate::plan::globs::glob_of;
use crate::spark::Session;
use crate::sql::quote;
use crate::table::Location;

pub const FILES_PER_VIEW: usize = 1000;

/// Runs each scan on its files, until one finds nanoseconds.
pub async fn find(
    target: &Target,
    scratch: &mut Scratch,
    scans: Vec<(TimestampScan, Vec<Location>)>,
    cx: Context<'_>,
) -> Result<Option<Loss>, Failure> {
    if scans.iter().all(|(_, files)| files.is_empty()) {
        return Ok(None);
    }
    cx.note("looking for nanoseconds");
    let view = quote::name(&scratch.will_make_view("times", cx));
    let changes: &[_] =
        if target.table.format() == "parquet" { &[(VECTORIZED_PARQUET, "false")] } else { &[] };
    let found = async {
        for (scan, files) in &scans {
            let Some(query) = scan.query(&view) else { continue };
            for files in files.chunks(FILES_PER_VIEW) {
                cx.run(&scan.create_view(&target.table, &view, &glob_of(files))).await?;
                if let Some((file, column)) = values::read_file(&cx.run(&query).await?, files) {
                    return Ok(Some(nanoseconds::loss(file, &column)));
                }
            }
        }
        Ok(None)
    };
    target.settings.while_changed(changes, found, cx).await
}
