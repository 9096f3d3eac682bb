//! Works out from a listing which moves are left, in either direction.

use super::MoveFiles;
use crate::table::{FileStatus, Location};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    /// The new files leave the table, and then the old ones enter it.
    Back,
}

/// Files of one folder, each with its size, that go to another.
pub(super) struct Transfer<'a> {
    pub from: Location,
    pub to: Location,
    pub files: Vec<(&'a str, u64)>,
}

/// A name that is on both sides, as after a copy that was cut off.
pub(super) struct Double<'a> {
    pub name: &'a str,
    pub kept_in: Location,
    /// Where the shorter one lies. It is surplus if the other starts with its bytes.
    pub surplus_in: Location,
    pub surplus_bytes: u64,
    pub is_same_size: bool,
}

/// The later ones weigh more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    /// Going on would lose what somebody wrote to it.
    OldFileChanged,
    StageDamaged,
    /// Neither direction is known to be safe.
    Unexplained(&'static str),
}

pub(super) const NAME_TAKEN: &str = "the name of one of its files is taken by another file.";

#[derive(Default)]
pub(super) struct Survey<'a> {
    /// These come first, so that a reader who bypasses the proxy never sees a row twice. Those to one folder are neighbours.
    pub leaving: Vec<Transfer<'a>>,
    pub entering: Vec<Transfer<'a>>,
    pub doubles: Vec<Double<'a>>,
    pub finding: Option<Finding>,
}

/// How one file stands. After a move it is known by its name and size, since a copy gets a new time.
enum Standing {
    Pending(u64),
    Done,
    /// With its sizes in the table and outside it.
    Doubled(u64, u64),
    Found(Finding),
}

type Sides = (Option<FileStatus>, Option<FileStatus>);

impl<'a> Survey<'a> {
    pub fn of(commit: &'a MoveFiles<'_>, direction: Direction) -> Self {
        let (mut survey, is_forced) = (Self::default(), commit.authority.is_operators());
        for moves in &commit.folders {
            let (outside, table) = (commit.work.old(moves.aside), &moves.folder);
            let old = moves.old.iter().map(|(name, status)| {
                let sides = (commit.listing.get(table, name), commit.listing.get(&outside, name));
                (name.as_str(), old_file(*status, sides, direction, is_forced))
            });
            survey.add(old.collect(), table, outside, direction == Direction::Forward);
        }
        let none_entered = commit.is_stage_unused || !survey.leaving.is_empty();
        for moves in &commit.folders {
            let (outside, table) = (commit.work.staged(moves), &moves.folder);
            let new = moves.new.iter().map(|(name, bytes)| {
                let sides = (commit.listing.get(table, name), commit.listing.get(&outside, name));
                (name.as_str(), new_file(*bytes, sides, direction, none_entered, is_forced))
            });
            survey.add(new.collect(), table, outside, direction == Direction::Back);
        }
        survey.leaving.sort_by(|a, b| a.to.cmp(&b.to));
        survey
    }

    /// Falls with each move, and with each surplus copy that goes.
    pub fn remaining(&self) -> usize {
        let pending: usize =
            self.leaving.iter().chain(&self.entering).map(|transfer| transfer.files.len()).sum();
        pending + 2 * self.doubles.len()
    }

    fn add(
        &mut self,
        files: Vec<(&'a str, Standing)>,
        table: &Location,
        outside: Location,
        is_leaving: bool,
    ) {
        let (from, to) = if is_leaving { (table.clone(), outside) } else { (outside, table.clone()) };
        let mut transfer = Transfer { from, to, files: Vec::new() };
        for (name, standing) in files {
            match standing {
                Standing::Pending(bytes) => transfer.files.push((name, bytes)),
                Standing::Done => {}
                Standing::Doubled(in_table, outside) => {
                    let (source, copy) = if is_leaving { (in_table, outside) } else { (outside, in_table) };
                    let (from, to) = (transfer.from.clone(), transfer.to.clone());
                    let (kept_in, surplus_in) = if copy < source { (from, to) } else { (to, from) };
                    self.doubles.push(Double {
                        name,
                        kept_in,
                        surplus_in,
                        surplus_bytes: source.min(copy),
                        is_same_size: source == copy,
                    });
                }
                Standing::Found(finding) => self.finding = self.finding.max(Some(finding)),
            }
        }
        if !transfer.files.is_empty() {
            if is_leaving { &mut self.leaving } else { &mut self.entering }.push(transfer);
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
        // Ours has left, and this one came since.
        ((Some(inside), Some(outside)), Forward) if !inside.is(planned) && outside.bytes == planned.bytes => {
            if is_forced {
                Standing::Done
            } else {
                Standing::Found(Finding::Unexplained(NAME_TAKEN))
            }
        }
        ((Some(inside), Some(outside)), _) => Standing::Doubled(inside.bytes, outside.bytes),
        ((None, None), _) if is_forced => Standing::Done,
        ((None, None), _) => Standing::Found(Finding::Unexplained(
            "one of its old files is neither in the table nor in the stage's folder.",
        )),
    }
}

/// One that has entered and is gone may have been compacted into another file, whose rows an undo would double.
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
