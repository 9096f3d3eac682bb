//! Says which files and folders a call is about.

use crate::table::Location;

/// What is wanted of one folder.
#[derive(Clone)]
pub enum Pattern {
    /// The folder itself, and the entries in it whose names start with `_`.
    Whole,
    /// The entry of exactly this name.
    Name(String),
    /// The entries that match this glob in Hadoop's syntax. It may span several levels, but no `{...}` may.
    Glob(String),
}

#[derive(Clone, Default)]
pub struct Globs(pub Vec<(Location, Pattern)>);

impl Globs {
    pub fn of<'a>(folders: impl IntoIterator<Item = &'a Location>) -> Self {
        Self(folders.into_iter().map(|folder| (folder.clone(), Pattern::Whole)).collect())
    }

    pub fn of_files(folder: &Location, names: &[&str]) -> Self {
        Self::default().and_files(folder, names)
    }

    /// What matches one of `globs` in one of `folders`.
    pub fn within<'a>(folders: impl IntoIterator<Item = &'a Location>, globs: &[impl AsRef<str>]) -> Self {
        folders.into_iter().fold(Self::default(), |all, folder| all.and_in(folder, globs))
    }

    pub fn and_files(mut self, folder: &Location, names: &[&str]) -> Self {
        self.0.extend(names.iter().map(|&name| (folder.clone(), Pattern::Name(name.into()))));
        self
    }

    pub fn and_in(mut self, folder: &Location, globs: &[impl AsRef<str>]) -> Self {
        self.0.extend(globs.iter().map(|glob| (folder.clone(), Pattern::Glob(glob.as_ref().into()))));
        self
    }
}
