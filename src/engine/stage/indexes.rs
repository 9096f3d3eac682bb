//! Refuses a table whose files another program lists in an index, because no commit would update the index.

use std::collections::BTreeSet;

use crate::engine::Context;
use crate::error::{Failure, FailureKind, Rejection};
use crate::plan::indexes::{self, FOREIGN};
use crate::storage::Globs;
use crate::table::{Location, Table};

/// Looks in the table's folder and in `others`. Returns the globs of `also` that match in the table's folder. Usually
/// nothing is found, which takes one statement.
pub async fn check<'a>(
    table: &Table,
    others: &[Location],
    also: &[&'a str],
    cx: Context<'_>,
) -> Result<Vec<&'a str>, Failure> {
    let root = &table.storage.location;
    let own: BTreeSet<_> = others.iter().chain([root]).cloned().collect();
    let with_parents: BTreeSet<_> = own.iter().flat_map(indexes::data_sets).collect();
    match look(table, &with_parents, also, cx).await {
        // Spark's rights may end at the table's folder.
        Err(failure) if failure.kind == FailureKind::Failed && with_parents != own => {
            look(table, &own, also, cx).await
        }
        found => found,
    }
}

async fn look<'a>(
    table: &Table,
    folders: &BTreeSet<Location>,
    also: &[&'a str],
    cx: Context<'_>,
) -> Result<Vec<&'a str>, Failure> {
    let root = &table.storage.location;
    let in_all = |patterns: &[&str]| Globs::within(folders, patterns);
    let mut found = Vec::new();
    if !cx.storage.any_exists(in_all(&FOREIGN.map(|(pattern, _)| pattern)).and_in(root, also), &cx).await? {
        return Ok(found);
    }
    for (pattern, owner) in FOREIGN {
        if cx.storage.any_exists(in_all(&[pattern]), &cx).await? {
            let reason = format!("{owner} lists its files in {pattern}, which a commit would not update");
            return Err(Rejection::unsafe_table(&table.name, &reason).into());
        }
    }
    for &pattern in also {
        if cx.storage.any_exists(Globs::default().and_in(root, &[pattern]), &cx).await? {
            found.push(pattern);
        }
    }
    Ok(found)
}
