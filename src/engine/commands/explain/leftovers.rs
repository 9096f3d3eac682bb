//! Lists the folders that may hold rows of a table, and that a DELETE does not reach.

use std::collections::BTreeSet;

use crate::engine::Context;
use crate::engine::rewrite::{Rewrite, work_root};
use crate::error::Failure;
use crate::plan::{Place, leftovers};
use crate::spark::listing::Globs;
use crate::spark::{Error, catalog};
use crate::table::{Location, Table};

const SHOWN: usize = 100;
const HEADING: &str = "Other folders that may hold rows";

/// Whole lines, for EXPLAIN.
pub(super) async fn list(rewrite: &Rewrite<'_>, cx: Context<'_>) -> Result<String, Failure> {
    let folders = match find(rewrite, cx).await {
        Err(error) if error.is_refusal() => return Ok(format!("{HEADING}: unknown. {}\n", error.for_log())),
        folders => folders?,
    };
    let lines: String =
        folders.iter().take(SHOWN).map(|(folder, what)| format!("  {folder} ({what})\n")).collect();
    Ok(format!("{HEADING}: {}\n{lines}", folders.len()))
}

async fn find(rewrite: &Rewrite<'_>, cx: Context<'_>) -> Result<BTreeSet<(Location, &'static str)>, Error> {
    let (table, root) = (rewrite.table, &rewrite.table.storage.location);
    let with_files = async |globs| {
        Ok::<_, Error>(Vec::from_iter(cx.lister().contents(globs).await?.into_iter().map(|it| it.0)))
    };
    let inside = with_files(Globs::of([root]).and_in(root, &leftovers::OF_JOBS)).await?;
    let names =
        if table.is_partitioned() { catalog::partition_names(&cx, &table.name).await? } else { Vec::new() };
    let mut found = leftovers::inside(table, &inside, &names);
    for parent in places(table, work_root(&rewrite.locked.engine.config().commit)) {
        let stages = with_files(Globs::default().and_in(&parent, &leftovers::of_rewrites(table))).await?;
        found.extend(stages.iter().filter_map(|folder| leftovers::beside(&parent, folder)));
    }
    Ok(found)
}

/// Where its side tables lie now, and where they did before `commit.work_root` was set.
fn places(table: &Table, work_root: Option<Location>) -> BTreeSet<Location> {
    [None, work_root.as_ref()]
        .into_iter()
        .filter_map(|root| Place::for_moves(table, root)?.parent().cloned())
        .collect()
}
