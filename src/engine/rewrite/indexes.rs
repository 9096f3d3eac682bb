//! Refuses a table whose files another index names, since no commit would update that.

use crate::engine::Context;
use crate::error::{Failure, Rejection};
use crate::plan::indexes::{self, FOREIGN};
use crate::spark::listing::Globs;
use crate::table::{Location, Table};

/// Looks in the table's folder and in `others`. Returns which of the globs in `also` match in the table's own.
/// As a rule nothing is found, which takes one statement.
pub(super) async fn check<'a>(
    table: &Table,
    others: &[Location],
    also: &[&'a str],
    cx: Context<'_>,
) -> Result<Vec<&'a str>, Failure> {
    let root = &table.storage.location;
    let mut folders: Vec<_> = others.iter().chain([root]).flat_map(indexes::data_sets).collect();
    folders.sort();
    folders.dedup();
    let in_all = |patterns: &[&str]| {
        folders.iter().fold(Globs::default(), |globs, folder| globs.and_in(folder, patterns))
    };
    let (lister, mut found) = (cx.lister(), Vec::new());
    if !lister.any_exists(in_all(&FOREIGN.map(|(pattern, _)| pattern)).and_in(root, also)).await? {
        return Ok(found);
    }
    for (pattern, owner) in FOREIGN {
        if lister.any_exists(in_all(&[pattern])).await? {
            let reason = format!("{owner} lists its files in {pattern}, which a commit would not update");
            return Err(Rejection::unsafe_table(&table.name, &reason).into());
        }
    }
    for &pattern in also {
        if lister.any_exists(Globs::default().and_in(root, &[pattern])).await? {
            found.push(pattern);
        }
    }
    Ok(found)
}
