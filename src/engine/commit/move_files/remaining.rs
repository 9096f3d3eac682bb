//! Works out from a listing which moves are left, in either direction.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::journal::{FolderMoves, Returning, WorkFolder};
use crate::storage::Listing;
use crate::table::{FileStatus, Location};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    /// The groups go in reverse. A group's new files leave the table, and then its old files enter.
    Back,
}

/// Files, each with its size, that go from one folder to another.
pub(super) struct Transfer<'a> {
    pub from: Location,
    pub to: Location,
    pub files: Vec<(&'a str, u64)>,
}

/// What is left of one group's moves.
#[derive(Default)]
pub(super) struct Group<'a> {
    /// Files leave before any enter, so that a reader who bypasses the proxy never sees a row twice.
    pub leaving: Vec<Transfer<'a>>,
    pub entering: Vec<Transfer<'a>>,
}

/// An old file, by its folder's place in the list and its name.
pub(super) type OldFile = (usize, String);

/// A name that is on both sides, as after a copy that was cut off.
pub(super) struct Double {
    pub kept: Location,
    /// The shorter file. It is surplus if `kept` starts with its bytes.
    pub surplus: Location,
    pub surplus_bytes: u64,
    pub is_same_size: bool,
    /// `None` for a new file. If the two sides of an old file differ, another writer has taken its name.
    pub old: Option<OldFile>,
}

/// A file that has appeared in the table under the name of an old file that has left.
pub(super) struct Namesake {
    pub old: OldFile,
    /// If the namesake is longer than the old file: both paths, and the old file's size. The namesake may then be the
    /// old file with rows appended.
    pub if_longer: Option<([Location; 2], u64)>,
}

/// Why the moves cannot go on, from the least to the most serious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    /// Going on would lose what somebody wrote to the old file.
    OldFileChanged,
    StageDamaged,
    /// Neither direction is known to be safe.
    Unexplained(&'static str),
}

pub(super) const NAME_TAKEN: &str = "the name of one of its files is taken by another file.";
const OLD_FILE_LOST: &str = "one of its old files is neither in the table nor in the stage's folder.";

/// What is planned, and what is known of the files.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub folders: &'a [FolderMoves],
    pub work: &'a WorkFolder,
    pub listing: &'a Listing,
    pub foreign: &'a BTreeSet<OldFile>,
    pub returning: Option<&'a Returning>,
    /// An operator has chosen the direction.
    pub is_forced: bool,
    pub is_stage_unused: bool,
}

#[derive(Default)]
pub(super) struct RemainingMoves<'a> {
    /// In the order in which they move.
    pub groups: Vec<Group<'a>>,
    pub doubles: Vec<Double>,
    pub namesakes: Vec<Namesake>,
    /// Old files whose names another writer has taken. They go back last, each under a new name.
    pub displaced: Vec<OldFile>,
    pub finding: Option<Finding>,
    /// An old file is on neither side, and counts as moved only because an operator has forced the direction.
    pub lacks_old_file: bool,
}

/// Where one file stands. A moved file is recognised by its name and size alone, since a copy gets a new time.
enum Standing {
    Pending(u64),
    Done,
    /// On both sides, with its sizes in the table and outside it.
    Doubled(u64, u64),
    /// Like `Doubled`, but the file in the table is not the old file as it was planned.
    Namesake(u64, u64),
    Missing,
    Found(Finding),
}

type Sides = (Option<FileStatus>, Option<FileStatus>);

impl<'a> RemainingMoves<'a> {
    pub fn of(commit: Evidence<'a>, direction: Direction) -> Self {
        let mut remaining = Self::default();
        let mut groups = BTreeMap::<_, Group<'_>>::new();
        let is_forward = direction == Direction::Forward;
        for (entry, moves) in commit.folders.iter().enumerate() {
            let files = remaining.old_files(commit, entry, direction);
            let outside = commit.work.replaced_folder(moves.replaced_folder);
            groups.entry(moves.group).or_default().add(files, moves, outside, is_forward);
        }
        let has_old_files =
            BTreeMap::from_iter(groups.iter().map(|(number, it)| (*number, !it.leaving.is_empty())));
        for moves in commit.folders {
            let none_entered = commit.is_stage_unused || has_old_files.get(&moves.group) == Some(&true);
            let files = remaining.new_files(commit, moves, direction, none_entered);
            groups.entry(moves.group).or_default().add(files, moves, commit.work.staged(moves), !is_forward);
        }
        remaining.groups = groups.into_values().filter(|it| it.transfers().next().is_some()).collect();
        if !is_forward {
            remaining.groups.reverse();
        }
        remaining.groups.iter_mut().for_each(|group| group.leaving.sort_by(|a, b| a.to.cmp(&b.to)));
        remaining
    }

    /// Measures progress: the count falls with each move, and with each name on both sides that is explained.
    pub fn count(&self) -> usize {
        let pending: usize = self.groups.iter().flat_map(Group::transfers).map(|it| it.files.len()).sum();
        pending + self.displaced.len() + 2 * self.doubles.len() + self.namesakes.len()
    }

    /// Returns the old files of the folder `entry` that still have to move, and notes what is wrong with the others.
    fn old_files(&mut self, commit: Evidence<'a>, entry: usize, direction: Direction) -> Vec<(&'a str, u64)> {
        let moves = &commit.folders[entry];
        let replaced = commit.work.replaced_folder(moves.replaced_folder);
        let is_forced = commit.is_forced;
        let mut pending = Vec::new();
        for (name, planned) in &moves.old {
            let old = (entry, name.clone());
            let returning = commit.returning.filter(|it| it.entry == entry && it.name == *name);
            let is_taken = returning.is_some() || commit.foreign.contains(&old);
            let own_name = returning.map_or(name, |it| &it.new_name);
            let inside =
                commit.listing.get(&moves.folder, own_name).filter(|_| returning.is_some() || !is_taken);
            let sides = (inside, commit.listing.get(&replaced, name));
            let paths = || [moves.folder.join(own_name), replaced.join(name)];
            match old_file(*planned, sides, direction, is_forced) {
                Standing::Pending(_) if is_taken && direction == Direction::Back => self.displaced.push(old),
                Standing::Pending(bytes) => pending.push((name.as_str(), bytes)),
                Standing::Done => {}
                // The file has gone back under a name that is no longer recorded.
                Standing::Missing if is_taken && direction == Direction::Back => {}
                Standing::Missing if is_forced => self.lacks_old_file = true,
                Standing::Missing => self.find(Finding::Unexplained(OLD_FILE_LOST)),
                Standing::Doubled(inside, outside) => {
                    self.add_double(paths(), [inside, outside], direction == Direction::Forward, Some(old));
                }
                Standing::Namesake(inside, outside) => {
                    self.namesakes
                        .push(Namesake { old, if_longer: (inside > outside).then(|| (paths(), outside)) });
                }
                Standing::Found(finding) => self.find(finding),
            }
        }
        pending
    }

    /// Returns the new files of `moves` that still have to move, and notes what is wrong with the others.
    fn new_files(
        &mut self,
        commit: Evidence<'a>,
        moves: &'a FolderMoves,
        direction: Direction,
        none_entered: bool,
    ) -> Vec<(&'a str, u64)> {
        let staged = commit.work.staged(moves);
        let mut pending = Vec::new();
        for (name, planned) in &moves.new {
            let sides = (commit.listing.get(&moves.folder, name), commit.listing.get(&staged, name));
            match new_file(*planned, sides, direction, none_entered, commit.is_forced) {
                Standing::Pending(bytes) => pending.push((name.as_str(), bytes)),
                Standing::Doubled(inside, outside) => {
                    let paths = [moves.folder.join(name), staged.join(name)];
                    self.add_double(paths, [inside, outside], direction == Direction::Back, None);
                }
                Standing::Found(finding) => self.find(finding),
                Standing::Done | Standing::Namesake(..) | Standing::Missing => {}
            }
        }
        pending
    }

    /// Both pairs have the table's side first.
    fn add_double(
        &mut self,
        mut paths: [Location; 2],
        mut sizes: [u64; 2],
        is_leaving: bool,
        old: Option<OldFile>,
    ) {
        if !is_leaving {
            paths.reverse();
            sizes.reverse();
        }
        let [source, copy] = sizes;
        if copy >= source {
            paths.reverse();
        }
        let [kept, surplus] = paths;
        self.doubles.push(Double {
            kept,
            surplus,
            surplus_bytes: source.min(copy),
            is_same_size: source == copy,
            old,
        });
    }

    fn find(&mut self, finding: Finding) {
        self.finding = self.finding.max(Some(finding));
    }
}

impl<'a> Group<'a> {
    pub fn transfers(&self) -> impl Iterator<Item = &Transfer<'a>> {
        self.leaving.iter().chain(&self.entering)
    }

    fn add(&mut self, files: Vec<(&'a str, u64)>, moves: &FolderMoves, outside: Location, is_leaving: bool) {
        match is_leaving {
            _ if files.is_empty() => {}
            true => self.leaving.push(Transfer { from: moves.folder.clone(), to: outside, files }),
            false => self.entering.push(Transfer { from: outside, to: moves.folder.clone(), files }),
        }
    }
}

fn old_file(planned: FileStatus, sides: Sides, direction: Direction, is_forced: bool) -> Standing {
    use Direction::{Back, Forward};
    match (sides, direction) {
        ((Some(inside), None), Forward) if inside.is(planned) || is_forced => Standing::Pending(inside.bytes),
        ((None, Some(outside)), Forward) if outside.bytes == planned.bytes || is_forced => Standing::Done,
        ((Some(_), None) | (None, Some(_)), Forward) => Standing::Found(Finding::OldFileChanged),
        ((Some(_), None), Back) => Standing::Done,
        ((None, Some(outside)), Back) => Standing::Pending(outside.bytes),
        // The old file has left, and another file has taken its name since.
        ((Some(inside), Some(outside)), Forward) if !inside.is(planned) && outside.bytes == planned.bytes => {
            if is_forced {
                Standing::Done
            } else {
                Standing::Namesake(inside.bytes, outside.bytes)
            }
        }
        ((Some(inside), Some(outside)), _) => Standing::Doubled(inside.bytes, outside.bytes),
        ((None, None), _) => Standing::Missing,
    }
}

/// A new file that has entered the table and is gone may have been compacted into another file. An undo would then
/// double its rows.
fn new_file(
    planned: u64,
    sides: Sides,
    direction: Direction,
    none_entered: bool,
    is_forced: bool,
) -> Standing {
    use Direction::{Back, Forward};
    match (sides, direction) {
        ((Some(inside), Some(outside)), _) => Standing::Doubled(inside.bytes, outside.bytes),
        ((Some(inside), None), _) if inside.bytes != planned && !is_forced => {
            Standing::Found(Finding::Unexplained("one of its new files was changed in the table."))
        }
        ((Some(_), None), Forward) | ((None, _), Back) => Standing::Done,
        ((Some(inside), None), Back) => Standing::Pending(inside.bytes),
        ((None, Some(outside)), Forward) if outside.bytes == planned => Standing::Pending(planned),
        ((None, None), Forward) if !none_entered => Standing::Found(Finding::Unexplained(
            "one of its new files is neither in the table nor in the stage.",
        )),
        ((None, _), Forward) => Standing::Found(Finding::StageDamaged),
    }
}
