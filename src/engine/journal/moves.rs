//! A commit as a list of moves, and where its files lie while they are outside the table.

use crate::plan::moves::can_move;
use crate::table::{FileStatus, Location, Partition, Table};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoveChange {
    pub list: MoveList,
    pub partitions: usize,
    /// In the new files.
    pub rows: u64,
    /// The folders whose Parquet summary names files that go.
    pub summarised: Vec<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MoveList {
    Inline(Vec<FolderMoves>),
    /// In [`WorkFolder::list`], because no property may grow with the number of files.
    InFile {
        checksum: String,
    },
}

/// What leaves one folder of the table, and what enters it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FolderMoves {
    pub values: Partition,
    pub folder: Location,
    /// The partition is registered once it has its files.
    pub is_new: bool,
    pub old: Vec<(String, FileStatus)>,
    /// Where the new files are staged, below the work folder. Empty without partitions, or without new files.
    pub staged_in: String,
    /// Each with its size.
    pub new: Vec<(String, u64)>,
}

impl FolderMoves {
    /// The old files' and then the new ones'.
    pub fn names(&self) -> Vec<&str> {
        let new = self.new.iter().map(|(name, _)| name.as_str());
        self.old.iter().map(|(name, _)| name.as_str()).chain(new).collect()
    }

    /// Whether it names nothing but files in its folders. A stored list is not trusted to.
    pub fn is_sound(&self, table: &Table) -> bool {
        let mut names = self.old.iter().map(|(name, _)| name).chain(self.new.iter().map(|(name, _)| name));
        names.all(|name| can_move(name))
            && self.values.values().len() == table.partition_by.len()
            && self.folder.root() == table.storage.location.root()
            && !self.folder.path().split('/').chain(self.staged_in.split('/')).any(|part| part == "..")
    }
}

/// The stage's folder. What else it holds has a name that Spark does not read as the stage's rows.
#[derive(Clone, Debug)]
pub struct WorkFolder(pub Location);

impl WorkFolder {
    pub const LIST: &str = "_list";

    /// For the files that leave the folder of this number. Spark gives files of different partitions one name.
    pub fn old(&self, number: usize) -> Location {
        self.0.join(&format!("_old/{number}"))
    }

    pub fn staged(&self, moves: &FolderMoves) -> Location {
        if moves.staged_in.is_empty() { self.0.clone() } else { self.0.join(&moves.staged_in) }
    }

    /// For what nobody needs. With a new `id` each time, no name is taken there.
    pub fn surplus(&self, id: &str) -> Location {
        self.0.join(&format!("_surplus/{id}"))
    }

    pub fn list(&self) -> Location {
        self.0.join(Self::LIST)
    }
}
