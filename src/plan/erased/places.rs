//! The places where a table's rows can lie, and what the path of a file tells.

use super::Provenance;
use crate::format::file_names::{DIGITS_OF_TRASH_TIME, is_data};
use crate::plan::{is_history_folder, moves};
use crate::table::{Location, Partition, STAGE_SUFFIX, Table};

/// The folders that jobs write in start with one of these.
const OF_JOBS: [&str; 6] =
    ["_temporary", ".spark-staging", ".hive-staging", "_tmp.", "_task_tmp.", "_scratchdir"];
/// The files that jobs leave as markers are named by one of these and a number.
const MARKERS: [&str; 3] = ["_committed_", "_committed_vacuum", "_started_"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowPlace {
    Table,
    Hidden,
    Loose,
    Unregistered,
    DeadJob,
    History,
    Stage,
    Trash,
    Snapshot,
    Version,
}

impl RowPlace {
    /// The places that every file system has.
    pub const IN_FOLDERS: [Self; 7] = [
        Self::Table,
        Self::Hidden,
        Self::Loose,
        Self::Unregistered,
        Self::DeadJob,
        Self::History,
        Self::Stage,
    ];

    /// For a `file` that the table does not read. `below` is the rest of its path from the folder that was searched.
    pub fn of(table: &Table, file: &Location, below: &str) -> Self {
        let mut folders = std::iter::successors(file.parent(), Location::parent);
        let own =
            folders.find(|it| it.name().contains(STAGE_SUFFIX) && !it.contains(&table.storage.location));
        let names = || below.split('/');
        match own {
            Some(folder) if is_history_folder(&folder) => Self::History,
            Some(_) => Self::Stage,
            None if names().any(|name| OF_JOBS.iter().any(|start| name.starts_with(start))) => Self::DeadJob,
            None if !names().all(is_data) => Self::Hidden,
            None if table.is_partitioned()
                && names().take(table.partition_by.len()).all(|name| name.contains('='))
                && partition_in_path(table, file, false).is_some() =>
            {
                Self::Unregistered
            }
            None => Self::Loose,
        }
    }

    pub fn provenance(self) -> Provenance {
        match self {
            Self::Table => Provenance::Table,
            Self::History | Self::Stage => Provenance::Proxy,
            _ => Provenance::Unknown,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Hidden => "hidden",
            Self::Loose => "loose",
            Self::Unregistered => "unregistered",
            Self::DeadJob => "dead job",
            Self::History => "history",
            Self::Stage => "stage",
            Self::Trash => "trash",
            Self::Snapshot => "snapshot",
            Self::Version => "object version",
        }
    }

    /// How matching rows are removed from here.
    pub fn remedy(self, table: &Table) -> String {
        let name = &table.name;
        match self {
            Self::Table => format!("DELETE FROM {name} WHERE <the condition>"),
            Self::Hidden | Self::Loose => {
                "Delete the file, or move it into the table and DELETE again".into()
            }
            Self::Unregistered => format!("MSCK REPAIR TABLE {name}, and DELETE again; or delete the folder"),
            Self::DeadJob => "Delete the job's folder, once the job is known to be dead".into(),
            Self::History => format!("VACUUM {name} RETAIN 0 HOURS"),
            Self::Stage => {
                format!("spark-dml-proxy recover {name}. If that shows no stage, delete the folder")
            }
            Self::Trash => "hdfs dfs -rm -skipTrash <the path>".into(),
            Self::Snapshot => {
                "hdfs dfs -deleteSnapshot <the folder before .snapshot> <the name after it>".into()
            }
            Self::Version => {
                "aws s3api delete-object --bucket <bucket> --key <key> --version-id <the id>".into()
            }
        }
    }
}

/// Whether `file` is a checksum, a job's marker, or one of the proxy's own lists.
pub fn has_no_rows(file: &Location) -> bool {
    let name = file.name();
    let folder = file.parent().unwrap_or_default();
    let is_list =
        matches!(folder.name(), "moves" | "_list") || folder.parent().is_some_and(|it| it.name() == "_pages");
    (name.starts_with('.') && name.ends_with(".crc"))
        || name == "_SUCCESS"
        || MARKERS.iter().filter_map(|it| name.strip_prefix(it)).any(|rest| rest.parse::<u64>().is_ok())
        || (is_list && folder.path().contains(STAGE_SUFFIX))
}

/// Whether Spark's reader or a serde would pass over `file` even if asked for it by name.
pub fn is_skipped_by_readers(file: &Location, is_read_by_serde: bool) -> bool {
    let is_in_hidden = file.parent().is_some_and(|folder| folder.name().starts_with(['.', '_']));
    !is_data(file.name())
        || !moves::can_move(file.name())
        || file.path().contains(':')
        || (is_read_by_serde && is_in_hidden)
}

/// The values that the folders above `file` give for all partition columns.
pub fn partition_in_path(table: &Table, file: &Location, is_in_trash: bool) -> Option<Partition> {
    let folder = file.parent()?;
    let level = |column: &str| {
        let has_key = |it: &&str| it.split_once('=').is_some_and(|(key, _)| key.eq_ignore_ascii_case(column));
        let level = folder.path().rsplit('/').find(has_key)?;
        let digits = level.bytes().rev().take_while(u8::is_ascii_digit).count();
        (!is_in_trash || digits < DIGITS_OF_TRASH_TIME).then_some(level)
    };
    let levels: Option<Vec<_>> = table.partition_columns().map(|column| level(&column.name)).collect();
    Partition::from_name(&levels?.join("/"))
}
