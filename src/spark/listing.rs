//! Lists folders through Spark, which alone has the rights and the file system's client.

use std::collections::BTreeMap;

use super::{Error, Session, cell};
use crate::sql::quote;
use crate::table::{Contents, Location};

const FOLDERS_PER_VIEW: usize = 200;

/// The folders to list, as globs on each file system.
#[derive(Default)]
pub struct Globs(BTreeMap<String, Vec<String>>);

impl Globs {
    /// For `folders`, and all that is below them.
    pub fn of<'a>(folders: impl IntoIterator<Item = &'a Location>) -> Self {
        let mut globs = Self::default();
        for folder in folders {
            let glob = quote::glob(folder.path().trim_start_matches('/'));
            // Spark skips a folder whose name starts with `_`, unless it is asked for by name.
            globs.0.entry(folder.root().into()).or_default().push(format!("{glob},{glob}/_*"));
        }
        globs
    }

    /// Adds what matches `patterns` in `folder`.
    pub fn and_in(mut self, folder: &Location, patterns: &[String]) -> Self {
        for pattern in patterns {
            let glob = format!("{}/{pattern}", quote::glob(folder.path()));
            self.0.entry(folder.root().into()).or_default().push(glob.trim_start_matches('/').into());
        }
        self
    }
}

/// Each folder that holds files, of those that `globs` stand for.
///
/// `view` names a temporary view to use. It is dropped through `cleanup`, which is never cancelled.
pub async fn contents(
    session: &dyn Session,
    cleanup: &dyn Session,
    view: &str,
    Globs(by_root): Globs,
) -> Result<Vec<(Location, Contents)>, Error> {
    if by_root.is_empty() {
        return Ok(Vec::new());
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
