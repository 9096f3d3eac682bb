//! A commit as a list of moves, and where its files lie while they are outside the table.

use std::collections::{HashMap, HashSet};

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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FolderMoves {
    pub values: Partition,
    pub folder: Location,
    /// The partition is registered once it has its files.
    pub is_new: bool,
    /// It stays registered even if it ends up empty.
    pub stays: bool,
    /// The catalog was seen to have none for the partition. No manifest records that.
    pub has_no_statistics: bool,
    pub old: Vec<(String, FileStatus)>,
    /// The number of the folder that the old files go to.
    pub aside: usize,
    /// Where the new files are staged, below the work folder or a RESTORE's history. Empty without partitions, or without new files.
    pub staged_in: String,
    /// Each with its size.
    pub new: Vec<(String, u64)>,
}

impl FolderMoves {
    /// Sends the old files of several `folders` to one, so that one statement can move them. Spark gives files of
    /// different partitions one name, and those must never meet, also where a file system ignores case.
    pub fn share_asides(folders: &mut [Self]) {
        let mut first_free = HashMap::new();
        for moves in folders {
            let names = Vec::from_iter(moves.old.iter().map(|(name, _)| name.to_lowercase()));
            moves.aside = names.iter().filter_map(|name| first_free.get(name)).copied().max().unwrap_or(0);
            first_free.extend(names.into_iter().map(|name| (name, moves.aside + 1)));
        }
    }

    /// Whether no two old files of one name would meet. A stored list is not trusted to see to that.
    pub fn are_apart(folders: &[Self]) -> bool {
        let mut taken = HashSet::new();
        folders.iter().all(|moves| moves.old.iter().all(|(name, _)| taken.insert((moves.aside, name))))
    }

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

    pub fn old(&self, aside: usize) -> Location {
        self.replaced.join(&aside.to_string())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_files_share_a_folder_unless_they_share_a_name() {
        let mut folders =
            [&["a", "b"][..], &["c"], &["B", "d"], &["d"], &["e"], &["c"]].map(|names| FolderMoves {
                old: names.iter().map(|&name| (name.into(), FileStatus::default())).collect(),
                ..FolderMoves::default()
            });
        assert!(!FolderMoves::are_apart(&folders));
        FolderMoves::share_asides(&mut folders);
        assert!(FolderMoves::are_apart(&folders));
        assert_eq!(folders.map(|moves| moves.aside), [0, 0, 1, 2, 0, 1]);
    }
}
