//! The globs by which a temporary view reads just some files.

use crate::sql::quote;
use crate::table::Location;

/// A glob for just `paths`, which share a file system.
pub fn glob_of<'a>(paths: impl IntoIterator<Item = &'a Location>) -> String {
    let paths = Vec::from_iter(paths);
    any_of(
        paths.first().map_or("", |path| path.root()),
        &Vec::from_iter(paths.iter().map(|path| choice(path))),
    )
}

/// `path` as one of the choices of [`any_of`].
pub fn choice(path: &Location) -> String {
    quote::glob_choice(path.path().trim_start_matches('/'))
}

pub fn any_of(root: &str, choices: &[String]) -> String {
    format!("{root}/{{{}}}", choices.join(","))
}
