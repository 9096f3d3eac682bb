//! Lists and reads files through Spark, which alone has the rights and the file system's client.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Error, Reason, Rows, Session, cell, query};
use crate::sql::quote;
use crate::table::{Contents, Field, FileStatus, Location};
use crate::telemetry::Volume;

const FOLDERS_PER_VIEW: usize = 200;
/// With more names than this, all of a folder's files are listed.
const NAMES_PER_FILTER: usize = 500;

/// The folders to list, as globs on each file system.
#[derive(Default)]
pub struct Globs(BTreeMap<String, Vec<String>>);

impl Globs {
    /// For `folders`, and all that is below them.
    pub fn of<'a>(folders: impl IntoIterator<Item = &'a Location>) -> Self {
        let mut globs = Self::default();
        for folder in folders {
            let glob = choice(folder);
            // Spark skips a folder whose name starts with `_`, unless it is asked for by name.
            globs.0.entry(folder.root().into()).or_default().push(format!("{glob},{glob}/_*"));
        }
        globs
    }

    pub fn of_files(folder: &Location, names: &[&str]) -> Self {
        Self::default().and_files(folder, names)
    }

    pub fn and_files(self, folder: &Location, names: &[&str]) -> Self {
        self.and_in(folder, &Vec::from_iter(names.iter().map(|name| quote::glob_choice(name))))
    }

    /// Adds what matches `patterns` in `folder`.
    pub fn and_in(mut self, folder: &Location, patterns: &[impl AsRef<str>]) -> Self {
        for pattern in patterns {
            let glob = format!("{}/{}", choice(folder), pattern.as_ref());
            self.0.entry(folder.root().into()).or_default().push(glob.trim_start_matches('/').into());
        }
        self
    }

    fn batches(&self) -> Vec<String> {
        let on_each = self
            .0
            .iter()
            .map(|(root, globs)| globs.chunks(FOLDERS_PER_VIEW).map(|batch| any_of(root, batch)));
        on_each.flatten().collect()
    }
}

fn choice(path: &Location) -> String {
    quote::glob_choice(path.path().trim_start_matches('/'))
}

fn any_of(root: &str, choices: &[String]) -> String {
    format!("{root}/{{{}}}", choices.join(","))
}

/// A glob for just `paths`, which share a file system.
pub fn glob_of<'a>(paths: impl IntoIterator<Item = &'a Location>) -> String {
    let paths = Vec::from_iter(paths);
    any_of(
        paths.first().map_or("", |path| path.root()),
        &Vec::from_iter(paths.iter().map(|path| choice(path))),
    )
}

/// Files of one file system, by their paths. Spark lists none that is empty, or whose name starts with `.` or `_`.
#[derive(Debug, Default)]
pub struct Listing(HashMap<String, FileStatus>);

impl Listing {
    pub fn get(&self, folder: &Location, name: &str) -> Option<FileStatus> {
        self.0.get(folder.join(name).path()).copied()
    }

    /// Each with the path of its folder, and its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, FileStatus)> {
        self.0
            .iter()
            .filter_map(|(path, status)| path.rsplit_once('/').map(|(folder, name)| (folder, name, *status)))
    }
}

impl FromIterator<(Location, FileStatus)> for Listing {
    fn from_iter<I: IntoIterator<Item = (Location, FileStatus)>>(files: I) -> Self {
        Self(files.into_iter().map(|(file, status)| (file.path().into(), status)).collect())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub all: Volume,
    /// The latest time of any, in milliseconds.
    pub newest: i64,
    pub newer: u64,
}

/// Looks at files through a temporary view.
pub struct Lister<S> {
    pub session: S,
    /// Drops the view after each use, and is never cancelled. Without it, the caller drops the view.
    pub cleanup: Option<S>,
    pub view: String,
}

impl<S: Session> Lister<S> {
    /// Each folder that holds files, of those that `globs` stand for.
    pub async fn contents(&self, globs: Globs) -> Result<Vec<(Location, Contents)>, Error> {
        let folder = "left(path, length(path) - instr(reverse(path), '/'))";
        let query = format!(
            "SELECT {folder}, count(1), sum(`length`), max(`length`) FROM {} GROUP BY {folder}",
            self.view()
        );
        let mut listing = Vec::new();
        for glob in globs.batches() {
            for row in self.query("binaryFile", &glob, "", &query).await? {
                let contents =
                    Contents { files: number(&row, 1)?, bytes: number(&row, 2)?, largest: number(&row, 3)? };
                listing.push((Location::parse(cell(&row, 0)), contents));
            }
        }
        Ok(listing)
    }

    /// At least the files of these names in these folders, which share a file system. Without names, all of a folder's.
    pub async fn files(&self, wanted: &[(Location, Vec<&str>)]) -> Result<Listing, Error> {
        let wanted: Vec<_> = wanted.iter().map(|(folder, names)| (folder, &names[..])).collect();
        let (mut batches, mut listing) =
            (Vec::from_iter(wanted.chunks(FOLDERS_PER_VIEW).map(<[_]>::to_vec)), Listing::default());
        while let Some(batch) = batches.pop() {
            match (self.add_files(&batch, &mut listing).await, &batch[..]) {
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

    async fn add_files(&self, batch: &[(&Location, &[&str])], listing: &mut Listing) -> Result<(), Error> {
        let names: BTreeSet<_> = batch.iter().flat_map(|(_, names)| *names).copied().collect();
        let wants_all = batch.iter().any(|(_, names)| names.is_empty());
        let mut options = String::from(", ignoreMissingFiles 'true'");
        if names.len() <= NAMES_PER_FILTER && !wants_all {
            let names: Vec<_> = names.iter().map(|name| quote::glob(name)).collect();
            options += &format!(", pathGlobFilter {}", quote::string(&format!("{{{}}}", names.join(","))));
        }
        let folders: BTreeSet<_> = batch.iter().map(|(folder, _)| choice(folder)).collect();
        let glob = any_of(batch[0].0.root(), &Vec::from_iter(folders));
        let query = format!("SELECT path, `length`, unix_millis(modificationTime) FROM {}", self.view());
        for row in self.query("binaryFile", &glob, &options, &query).await? {
            let (file, status) = (
                Location::parse(cell(&row, 0)),
                FileStatus { bytes: number(&row, 1)?, modified: number(&row, 2)? },
            );
            if wants_all || names.contains(file.name()) {
                listing.0.insert(file.path().into(), status);
            }
        }
        Ok(())
    }

    /// Whether a file or folder matches `globs`, even an empty or hidden one.
    pub async fn any_exists(&self, globs: Globs) -> Result<bool, Error> {
        for glob in globs.batches() {
            if self.with_view("binaryFile", &glob, "", async { Ok(()) }).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether both `files` exist, and their first `bytes` are the same.
    pub async fn start_alike(&self, files: [&Location; 2], bytes: u64) -> Result<bool, Error> {
        let hashes = format!("SELECT sha2(substring(content, 1, {bytes}), 256) FROM {}", self.view());
        let rows = self.query("binaryFile", &glob_of(files), "", &hashes).await?;
        Ok(matches!(&rows[..], [first, second] if first == second))
    }

    /// The files in and below `folder`, of which those that are newer than `since` are counted apart.
    pub async fn census(&self, folder: &Location, since: i64) -> Result<Census, Error> {
        let time = "unix_millis(modificationTime)";
        let query = format!(
            "SELECT count(1), coalesce(sum(`length`), 0), coalesce(max({time}), 0), count_if({time} > {since}) FROM {}",
            self.view()
        );
        let Some(row) = self.query("binaryFile", &glob_of([folder]), "", &query).await?.pop() else {
            return Ok(Census::default());
        };
        let all = Volume { files: number(&row, 0)?, bytes: number(&row, 1)? };
        Ok(Census { all, newest: number(&row, 2)?, newer: number(&row, 3)? })
    }

    /// The lines of the text files in `folders`, in any order.
    pub async fn lines(&self, folders: &[Location]) -> Result<Vec<String>, Error> {
        let (glob, query) = (glob_of(folders), format!("SELECT value FROM {}", self.view()));
        Ok(self.query("text", &glob, "", &query).await?.into_iter().flatten().flatten().collect())
    }

    /// Those of [`Self::view`], while it exists.
    pub async fn columns(&self) -> Result<Vec<Field>, Error> {
        query::columns(&self.session, &format!("SELECT * FROM {}", self.view())).await
    }

    pub fn view(&self) -> String {
        quote::name(&self.view)
    }

    async fn query(&self, format: &str, glob: &str, options: &str, query: &str) -> Result<Rows, Error> {
        Ok(self.with_view(format, glob, options, self.session.run(query)).await?.unwrap_or_default())
    }

    /// Does `work` while [`Self::view`] reads the files. `None` if nothing matches `glob`.
    pub async fn with_view<T>(
        &self,
        format: &str,
        glob: &str,
        options: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>, Error> {
        let (view, path) = (self.view(), quote::string(glob));
        let create = format!(
            "CREATE OR REPLACE TEMPORARY VIEW {view} USING {format} OPTIONS (path {path}, recursiveFileLookup 'true'{options})"
        );
        let outcome = match self.session.run(&create).await {
            Err(error) if error.is(Reason::PathNotFound) => return Ok(None),
            Err(error) => Err(error),
            Ok(_) => work.await,
        };
        let Some(cleanup) = &self.cleanup else { return outcome.map(Some) };
        let dropped = cleanup.run(&format!("DROP VIEW IF EXISTS {view}")).await;
        outcome.and_then(|value| dropped.map(|_| Some(value)))
    }
}

fn number<T: std::str::FromStr>(row: &[Option<String>], index: usize) -> Result<T, Error> {
    cell(row, index).parse().map_err(|_| Error::unexpected("a size or time that is no number"))
}
