//! Lists files by a query of a temporary view `USING binaryFile`.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::globs::{any_of, choice, glob_of};
use crate::spark::{Error, Reason, Rows, cell};
use crate::sql::quote;
use crate::storage::{Caller, Census, Globs, Listing, Pattern};
use crate::table::{Contents, FileStatus, Location};
use crate::telemetry::Volume;

const FOLDERS_PER_VIEW: usize = 200;
/// With more names than this, all of a folder's files are listed.
const NAMES_PER_FILTER: usize = 500;
const NEWEST_FILES: u64 = 32;
pub const STATUS: &str = "path, `length`, unix_millis(modificationTime)";

/// Selects `columns` of the files that `glob` matches. `rest` follows the view's name.
pub async fn select(columns: &str, glob: &str, rest: &str, caller: &dyn Caller) -> Result<Rows, Error> {
    let view = caller.file_view();
    view.query("binaryFile", glob, "", &format!("SELECT {columns} FROM {}{rest}", view.sql())).await
}

pub async fn folders(globs: Globs, caller: &dyn Caller) -> Result<Vec<(Location, Contents)>, Error> {
    let folder = "left(path, length(path) - instr(reverse(path), '/'))";
    let columns = format!("{folder}, count(1), sum(`length`), max(`length`)");
    let mut folders = Vec::new();
    for glob in batches(globs) {
        for row in select(&columns, &glob, &format!(" GROUP BY {folder}"), caller).await? {
            let contents =
                Contents { files: number(&row, 1)?, bytes: number(&row, 2)?, largest: number(&row, 3)? };
            folders.push((Location::parse(cell(&row, 0)), contents));
        }
    }
    Ok(folders)
}

/// A result that has too many rows is asked for again, in parts.
pub async fn files(wanted: &[(Location, Vec<&str>)], caller: &dyn Caller) -> Result<Listing, Error> {
    let wanted = Vec::from_iter(wanted.iter().map(|(folder, names)| (folder, &names[..])));
    let mut batches = Vec::from_iter(wanted.chunks(FOLDERS_PER_VIEW).map(<[_]>::to_vec));
    let mut listing = Listing::default();
    while let Some(batch) = batches.pop() {
        match (add_files(&batch, &mut listing, caller).await, &batch[..]) {
            (Err(error), [_, _, ..]) if error.is(Reason::TooLong) => {
                batches.extend(batch.chunks(batch.len().div_ceil(2)).map(<[_]>::to_vec));
            }
            (Err(error), [(folder, names)])
                if error.is(Reason::TooLong) && names.len() > NAMES_PER_FILTER =>
            {
                batches.extend(names.chunks(NAMES_PER_FILTER).map(|names| vec![(*folder, names)]));
            }
            (added, _) => added?,
        }
    }
    Ok(listing)
}

async fn add_files(
    batch: &[(&Location, &[&str])],
    listing: &mut Listing,
    caller: &dyn Caller,
) -> Result<(), Error> {
    let names: BTreeSet<_> = batch.iter().flat_map(|(_, names)| *names).copied().collect();
    let wants_all = batch.iter().any(|(_, names)| names.is_empty());
    let mut options = String::from(", ignoreMissingFiles 'true'");
    if names.len() <= NAMES_PER_FILTER && !wants_all {
        let names: Vec<_> = names.iter().map(|name| quote::glob(name)).collect();
        options += &format!(", pathGlobFilter {}", quote::string(&format!("{{{}}}", names.join(","))));
    }
    let folders: BTreeSet<_> = batch.iter().map(|(folder, _)| choice(folder)).collect();
    let glob = any_of(batch[0].0.root(), &Vec::from_iter(folders));
    let view = caller.file_view();
    for row in
        view.query("binaryFile", &glob, &options, &format!("SELECT {STATUS} FROM {}", view.sql())).await?
    {
        let (file, status) = read_status(&row)?;
        if wants_all || names.contains(file.name()) {
            listing.insert(&file, status);
        }
    }
    Ok(())
}

pub async fn newest_files(folders: &[Location], caller: &dyn Caller) -> Result<Listing, Error> {
    match files(&Vec::from_iter(folders.iter().map(|it| (it.clone(), Vec::new()))), caller).await {
        Err(error) if error.is(Reason::TooLong) => {
            let newest = format!(" ORDER BY modificationTime DESC LIMIT {NEWEST_FILES}");
            let rows = select(STATUS, &glob_of(folders), &newest, caller).await?;
            rows.iter().map(|row| read_status(row)).collect()
        }
        listing => listing,
    }
}

/// Creating the view fails if nothing matches, so no job is needed.
pub async fn any_exists(globs: Globs, caller: &dyn Caller) -> Result<bool, Error> {
    for glob in batches(globs) {
        if caller.file_view().matches_any(&glob, "").await? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn census(folder: &Location, since: i64, caller: &dyn Caller) -> Result<Census, Error> {
    let time = "unix_millis(modificationTime)";
    let columns =
        format!("count(1), coalesce(sum(`length`), 0), coalesce(max({time}), 0), count_if({time} > {since})");
    let Some(row) = select(&columns, &glob_of([folder]), "", caller).await?.pop() else {
        return Ok(Census::default());
    };
    let all = Volume { files: number(&row, 0)?, bytes: number(&row, 1)? };
    Ok(Census { all, newest: number(&row, 2)?, newer: number(&row, 3)? })
}

/// One glob for each view that is needed, each on one file system.
fn batches(globs: Globs) -> Vec<String> {
    let mut by_root = BTreeMap::<_, Vec<_>>::new();
    for (folder, pattern) in &globs.0 {
        let path = choice(folder);
        let below = |glob: &str| format!("{path}/{glob}").trim_start_matches('/').to_owned();
        by_root.entry(folder.root()).or_default().push(match pattern {
            // Spark skips a folder whose name starts with `_`, unless it is asked for by name.
            Pattern::Whole => format!("{path},{path}/_*"),
            Pattern::Name(name) => below(&quote::glob_choice(name)),
            Pattern::Glob(glob) => below(glob),
        });
    }
    by_root
        .iter()
        .flat_map(|(root, globs)| globs.chunks(FOLDERS_PER_VIEW).map(|it| any_of(root, it)))
        .collect()
}

/// For a row that starts with a file's path, size and time.
pub fn read_status(row: &[Option<String>]) -> Result<(Location, FileStatus), Error> {
    Ok((Location::parse(cell(row, 0)), FileStatus { bytes: number(row, 1)?, modified: number(row, 2)? }))
}

pub fn number<T: std::str::FromStr>(row: &[Option<String>], index: usize) -> Result<T, Error> {
    cell(row, index).parse().map_err(|_| Error::unexpected("a size or time that is no number"))
}
