//! A commit as a list of moves, and where its files lie while they are outside the table.

use super::{HistoryFolder, Keeping};
use crate::plan::moves::can_move;
use crate::table::{FileStatus, Location, Partition, Table, TableName};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoveChange {
    pub list: MoveList,
    pub partitions: usize,
    /// In the new files.
    pub rows: u64,
    /// The folders whose Parquet summary names files that go.
    pub summarised: Vec<Location>,
    pub keeping: Option<Box<Keeping>>,
    /// In a transaction: the view that decides whether it stands.
    pub outcome: Option<TableName>,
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
    /// It stays registered even if it ends up empty.
    pub stays: bool,
    pub old: Vec<(String, FileStatus)>,
    /// Where the new files are staged, below the work folder or a RESTORE's history. Empty without partitions, or without new files.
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

#[derive(Clone, Debug)]
pub struct WorkFolder {
    /// The stage's. What else it holds has a name that Spark does not read as the stage's rows.
    pub folder: Location,
    /// Where the old files go.
    pub replaced: Location,
    /// Where the new files come from.
    source: Location,
}

impl WorkFolder {
    pub const LIST: &str = "_list";

    pub fn new(folder: Location) -> Self {
        Self { replaced: folder.join("_old"), source: folder.clone(), folder }
    }

    /// For a commit that the statement `id` makes the version `number`. A RESTORE's new files are ones that were kept.
    pub fn keeping_in(self, history: &HistoryFolder, (number, id): (u64, &str), is_restore: bool) -> Self {
        let source = if is_restore { history.0.clone() } else { self.source };
        Self { replaced: history.0.join(&HistoryFolder::kept(number, id)), source, ..self }
    }

    pub fn holds(&self, folder: &Location) -> bool {
        [&self.folder, &self.replaced, &self.source].iter().any(|own| own.contains(folder))
    }

    pub fn overlaps(&self, folder: &Location) -> bool {
        [&self.folder, &self.replaced, &self.source].iter().any(|own| own.overlaps(folder))
    }

    /// For the files that leave the folder of this number. Spark gives files of different partitions one name.
    pub fn old(&self, number: usize) -> Location {
        self.replaced.join(&number.to_string())
    }

    pub fn staged(&self, moves: &FolderMoves) -> Location {
        if moves.staged_in.is_empty() { self.source.clone() } else { self.source.join(&moves.staged_in) }
    }

    /// For what nobody needs. With a new `id` each time, no name is taken there.
    pub fn surplus(&self, id: &str) -> Location {
        self.folder.join(&format!("_surplus/{id}"))
    }

    pub fn list(&self) -> Location {
        self.folder.join(Self::LIST)
    }
}
