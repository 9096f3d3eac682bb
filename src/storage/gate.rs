//! The folder that lets recovery stop a proxy that was frozen in the middle of its moves.
//!
//! Each attempt at a commit that renames files itself has a *gate*, and every rename needs the gate's folder `open`.
//! On a local disk, paths lead through that folder and out again by `..`. HDFS has no `..`, so there a file passes
//! through the folder, in two renames. A bucket has no gate: its requests expire instead.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};

use super::Listing;
use crate::table::Location;

pub const OPEN: &str = "open";

/// The gate of an attempt that is to be stopped.
#[derive(Clone)]
pub struct Gate {
    pub folder: Location,
    /// Every folder outside the table that holds the commit's old or new files. A file that is caught in the gate goes
    /// to its home there, whichever way it was moving, since no other writer can have taken its name.
    pub homes: Vec<Location>,
}

/// Files that go from a gate to their home.
pub struct Caught<'a> {
    pub from: Location,
    pub names: Vec<&'a str>,
    pub home: &'a Location,
}

/// The folder in the `gate` that files pass through on their way from or to `home`.
pub fn passage(gate: &Location, home: &Location) -> Location {
    gate.join(OPEN).join(&passage_name(home))
}

fn passage_name(home: &Location) -> String {
    hex::encode(&digest(&SHA256, home.path().as_bytes()).as_ref()[..16])
}

impl Gate {
    /// A new place for the passages, out of the attempt's reach.
    pub fn new_shut_folder(&self) -> Location {
        self.folder.join(&format!("shut_{}", uuid::Uuid::new_v4().simple()))
    }

    /// The files in a `listing` of the gate that have a home. Any other file was being discarded.
    pub fn caught<'a>(&'a self, listing: &'a Listing) -> Vec<Caught<'a>> {
        let homes = BTreeMap::from_iter(self.homes.iter().map(|home| (passage_name(home), home)));
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        listing.iter().for_each(|(folder, name, _)| by_folder.entry(folder).or_default().push(name));
        let caught = |(folder, names)| {
            let from = self.folder.with_path(folder);
            Some(Caught { home: homes.get(from.name())?, from, names })
        };
        by_folder.into_iter().filter_map(caught).collect()
    }
}
