//! Lists a local disk, and shows the files that Spark's listing would.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::area::{Area, status, unless_missing};
use crate::format::file_names::is_data;
use crate::storage::{Census, Globs, Listing, Pattern};
use crate::table::{Contents, FileStatus, Location};
use crate::telemetry::Volume;

/// The most names that one call holds in memory.
const MAX_NAMES: usize = 500_000;

pub fn file_status(file: &Metadata) -> FileStatus {
    let modified = file.mtime().saturating_mul(1000).saturating_add(file.mtime_nsec() / 1_000_000);
    FileStatus { bytes: file.len(), modified }
}

pub fn files(area: &Area, wanted: &[(Location, Vec<String>)]) -> io::Result<Listing> {
    let mut files = Vec::new();
    for (folder, names) in wanted {
        let path = area.path(folder)?;
        if names.is_empty() {
            visit(folder, &mut |file, status| push(&mut files, (file, status)))?;
        }
        for name in names.iter().filter(|name| is_data(name) && !name.contains('/')) {
            if let Some(file) = status(&path.join(name))?.filter(has_rows) {
                push(&mut files, (folder.join(name), file_status(&file)))?;
            }
        }
    }
    Ok(files.into_iter().collect())
}

/// The data files in and below `paths`, sorted by path.
pub fn files_at(area: &Area, paths: &[Location]) -> io::Result<Vec<(Location, FileStatus)>> {
    let mut files = Vec::new();
    for path in paths {
        area.path(path)?;
        visit(path, &mut |file, status| push(&mut files, (file, status)))?;
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files.dedup_by(|a, b| a.0 == b.0);
    Ok(files)
}

pub fn folders(area: &Area, globs: &Globs) -> io::Result<Vec<(Location, Contents)>> {
    let mut matched = BTreeSet::new();
    for (folder, pattern) in &globs.0 {
        matched.extend(matches(area, folder, pattern)?);
        if matches!(pattern, Pattern::Whole) {
            matched.extend(matches(area, folder, &Pattern::Glob("_*".into()))?);
        }
    }
    let mut folders = BTreeMap::new();
    for start in matched.iter().filter(|it| !is_reached_from(&matched, it)) {
        visit(start, &mut |file, status| {
            check_count(folders.len())?;
            let none = Contents { files: 0, bytes: 0, largest: 0 };
            let all = folders.entry(file.parent().unwrap_or_default()).or_insert(none);
            all.files += 1;
            all.bytes = all.bytes.saturating_add(status.bytes);
            all.largest = all.largest.max(status.bytes);
            Ok(())
        })?;
    }
    Ok(folders.into_iter().collect())
}

/// Whether a visit of another of `starts` comes to `location` too.
fn is_reached_from(starts: &BTreeSet<Location>, location: &Location) -> bool {
    let up = |it: &Location| it.parent().filter(|_| is_data(it.name()));
    std::iter::successors(up(location), up).any(|above| starts.contains(&above))
}

pub fn any_exists(area: &Area, globs: &Globs) -> io::Result<bool> {
    for (folder, pattern) in &globs.0 {
        if !matches(area, folder, pattern)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn has_checksum_files(area: &Area, folders: &[Location]) -> io::Result<bool> {
    for folder in folders {
        if !names(&area.path(folder)?, is_checksum)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn census(area: &Area, folder: &Location, since: i64) -> io::Result<Census> {
    area.path(folder)?;
    let mut census = Census::default();
    visit(folder, &mut |_, status| {
        census.all = census.all.and(Volume::of([status.bytes]));
        census.newest = census.newest.max(status.modified);
        census.newer += u64::from(status.modified > since);
        Ok(())
    })?;
    Ok(census)
}

/// What exists of `pattern` in `folder`. Hadoop's globs never match a checksum file.
fn matches(area: &Area, folder: &Location, pattern: &Pattern) -> io::Result<Vec<Location>> {
    let named = match pattern {
        Pattern::Whole => folder.clone(),
        Pattern::Name(name) => folder.join(name),
        Pattern::Glob(glob) => {
            area.path_to_list(folder)?;
            let mut found = vec![folder.clone()];
            for level in glob.split('/') {
                let is_wanted = |name: &str| !is_checksum(name) && fast_glob::glob_match(level, name);
                for parent in std::mem::take(&mut found) {
                    status(Path::new(parent.path()))?;
                    for name in names(Path::new(parent.path()), is_wanted)? {
                        push(&mut found, parent.join(&name))?;
                    }
                }
            }
            return Ok(found);
        }
    };
    Ok(Vec::from_iter(status(&area.path(&named)?)?.map(|_| named)))
}

/// Calls `found` with each data file in and below `start`, which may be a file itself.
fn visit(start: &Location, found: &mut dyn FnMut(Location, FileStatus) -> io::Result<()>) -> io::Result<()> {
    let mut open = vec![start.clone()];
    while let Some(location) = open.pop() {
        let path = Path::new(location.path());
        match status(path)? {
            Some(it) if it.is_dir() => {
                for name in names(path, is_data)? {
                    push(&mut open, location.join(&name))?;
                }
            }
            Some(it) if has_rows(&it) && is_data(location.name()) => found(location, file_status(&it))?,
            _ => {}
        }
    }
    Ok(())
}

fn names(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in unless_missing(folder.read_dir())?.into_iter().flatten() {
        let name = entry?.file_name().into_string().map_err(|_| io::Error::other("a name is not UTF-8"))?;
        if is_wanted(&name) {
            push(&mut names, name)?;
        }
    }
    Ok(names)
}

fn has_rows(file: &Metadata) -> bool {
    file.is_file() && file.len() > 0
}

fn is_checksum(name: &str) -> bool {
    name.starts_with('.') && name.ends_with(".crc")
}

fn push<T>(all: &mut Vec<T>, one: T) -> io::Result<()> {
    check_count(all.len()).map(|()| all.push(one))
}

fn check_count(count: usize) -> io::Result<()> {
    if count < MAX_NAMES {
        Ok(())
    } else {
        Err(io::Error::other(format!("there are over {MAX_NAMES} files")))
    }
}
