//! Lists folders through Spark, which alone has the rights and the file system's client.

use std::collections::BTreeMap;

use super::{Error, Session, cell};
use crate::sql::quote;
use crate::table::{Contents, Location};

const FOLDERS_PER_VIEW: usize = 200;

/// Each folder at or below `folders` that holds files.
///
/// `view` names a temporary view to use. It is dropped through `cleanup`, which is never cancelled.
pub async fn contents(
    session: &dyn Session,
    cleanup: &dyn Session,
    view: &str,
    folders: &[&Location],
) -> Result<Vec<(Location, Contents)>, Error> {
    let mut by_root = BTreeMap::<&str, Vec<String>>::new();
    for folder in folders {
        let glob = quote::glob(folder.path().trim_start_matches('/'));
        // Spark skips a folder whose name starts with `_`, unless it is asked for by name.
        by_root.entry(folder.root()).or_default().push(format!("{glob},{glob}/_*"));
    }
    let (view, mut listing) = (quote::name(view), Ok(Vec::new()));
    for (root, globs) in &by_root {
        for batch in globs.chunks(FOLDERS_PER_VIEW) {
            let Ok(so_far) = &mut listing else { break };
            match list(session, &view, &format!("{root}/{{{}}}", batch.join(","))).await {
                Ok(more) => so_far.extend(more),
                Err(error) => listing = Err(error),
            }
        }
    }
    let dropped = cleanup.run(&format!("DROP VIEW IF EXISTS {view}")).await;
    listing.and_then(|listing| dropped.map(|_| listing))
}

async fn list(session: &dyn Session, view: &str, glob: &str) -> Result<Vec<(Location, Contents)>, Error> {
    let options = format!("path {}, recursiveFileLookup 'true'", quote::string(glob));
    match session
        .run(&format!("CREATE OR REPLACE TEMPORARY VIEW {view} USING binaryFile OPTIONS ({options})"))
        .await
    {
        Err(error) if error.is("PATH_NOT_FOUND") => return Ok(Vec::new()),
        created => created?,
    };
    let folder = "left(path, length(path) - instr(reverse(path), '/'))";
    let query =
        format!("SELECT {folder}, count(1), sum(`length`), max(`length`) FROM {view} GROUP BY {folder}");
    let read = |row: &Vec<_>| {
        let number =
            |index| cell(row, index).parse().map_err(|_| Error::unexpected("a size that is no number"));
        Ok((
            Location::parse(cell(row, 0)),
            Contents { files: number(1)?, bytes: number(2)?, largest: number(3)? },
        ))
    };
    session.run(&query).await?.iter().map(read).collect()
}
