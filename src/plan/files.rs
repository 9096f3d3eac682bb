//! The files that a scope has, and what follows from them for the tasks that read and replace them.

use std::collections::BTreeMap;

use super::placement::{MAX_WRITERS, NEW_ROWS_PER_FILE};
use super::{Part, Placement, partition_filter};
use crate::error::Rejection;
use crate::sql::quote;
use crate::table::{Contents, Partition, Table};
use crate::telemetry::Volume;

/// Up to these, one task reads a scope in less time than the shuffle between several would take.
const FEW_FILES: u64 = 8;
const FEW_BYTES: u64 = 16 << 20;
const FEW_NEW_ROWS: u64 = 100_000;

/// Through a Hive serde, Spark reads each file in a task that unpacks the plan for every partition.
/// So a scope of more partitions than this is read in this many tasks, or as many as its size needs.
const SERDE_TASKS: u64 = 32;
const FILES_PER_TASK: u64 = 100;

/// A hint takes an INT.
const MAX_TASKS: u64 = i32::MAX as u64;

/// How many tasks read a scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tasks {
    One,
    AtMost(u64),
    #[default]
    Many,
}

impl Tasks {
    /// Whether `scope` is so wide that no scan of it should start before [`Files::tasks`] is known.
    pub fn need_limit(table: &Table, scope: &[Partition]) -> bool {
        table.is_read_by_serde() && scope.len() as u64 > SERDE_TASKS
    }

    /// For a scan whose size is not known, where `enough` keep every core busy.
    pub fn for_probe(table: &Table, enough: u64) -> Self {
        if table.is_read_by_serde() && table.is_partitioned() { Self::AtMost(enough) } else { Self::Many }
    }

    /// For reading `files` in so many `partitions`.
    pub fn for_files(
        table: &Table,
        partitions: usize,
        Volume { files, bytes }: Volume,
        new_rows: u64,
    ) -> Self {
        let needed = bytes.div_ceil(FEW_BYTES).max(new_rows.div_ceil(FEW_NEW_ROWS));
        if table.is_read_by_serde() && partitions as u64 > SERDE_TASKS {
            Self::AtMost(needed.max(files.div_ceil(FILES_PER_TASK)).max(SERDE_TASKS))
        } else if files <= FEW_FILES && needed <= 1 {
            Self::One
        } else {
            Self::Many
        }
    }

    /// For a query with the user's joins and expressions in it, which one task might take long over.
    pub fn several(self) -> Self {
        if self == Self::One { Self::Many } else { self }
    }

    pub(super) fn hint(self) -> String {
        match self {
            Self::One => Self::AtMost(1).hint(),
            Self::AtMost(tasks @ 1..=MAX_TASKS) => format!("/*+ COALESCE({tasks}) */ "),
            _ => String::new(),
        }
    }
}

/// How a commit spreads a partition over files. Each join or union of a statement would otherwise add some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Joins the stage's files, whatever their sizes, and keeps the order of their rows.
    AtMost(u64),
    /// Shuffles the rows into files of one size.
    Exactly(u64),
}

impl Packing {
    pub(super) fn hint(self) -> String {
        match self {
            Self::AtMost(files) => Tasks::AtMost(files).hint(),
            Self::Exactly(files @ 1..=MAX_TASKS) => format!("/*+ REPARTITION({files}) */ "),
            Self::Exactly(_) => String::new(),
        }
    }
}

/// How a stage whose files are moved into the table spreads its rows, so that it has no more than it replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// Each file's rows stay together and in order, in at most so many tasks.
    AsRead(u64),
    /// Each file has a task of its own, under [`Self::setting`].
    ByFile,
    /// As [`Self::ByFile`], where each partition has one small file. So many tasks then write them all, since a task
    /// costs more than such a file.
    Bundled(u64),
    /// The rows are traced to their files, and sorted back into them.
    Placed(Placement),
    /// One partition's rows are shuffled into so many files.
    Evenly(u64),
    /// Each of so many partitions gets one file.
    ByPartition(u64),
    /// Spark sizes each partition's files, if adaptive execution is on.
    Rebalanced,
}

impl Spread {
    /// For rows that are not traced. `parts` are those of the partitions that get rows.
    pub fn of(parts: &[Part], is_shuffled: bool, full_file: u64) -> Self {
        let for_new = |part: &Part| part.gained.div_ceil(NEW_ROWS_PER_FILE).max(1);
        let needed = |part: &Part| part.read.bytes.div_ceil(full_file.max(1)).max(for_new(part));
        match parts {
            _ if !is_shuffled => Self::AsRead(parts.iter().map(|part| part.read.files).sum::<u64>().max(1)),
            [part] => Self::Evenly(
                needed(part).max(part.read.bytes.div_ceil(FEW_BYTES)).min(part.read.files.max(for_new(part))),
            ),
            _ if parts.iter().all(|part| needed(part) <= 2) => Self::ByPartition(parts.len() as u64),
            _ => Self::Rebalanced,
        }
    }

    /// For files that are read apart, where `enough` tasks keep every core busy.
    pub fn by_file(parts: &[Part], enough: u64) -> Self {
        let are_small = parts.iter().all(|part| part.read.files == 1 && part.read.bytes <= FEW_BYTES);
        let bytes = parts.iter().fold(0_u64, |sum, part| sum.saturating_add(part.read.bytes));
        let tasks = enough.max(bytes.div_ceil(FEW_BYTES));
        if are_small && tasks < parts.len() as u64 { Self::Bundled(tasks) } else { Self::ByFile }
    }

    pub fn reads_files_apart(self) -> bool {
        matches!(self, Self::ByFile | Self::Bundled(_))
    }

    /// Spark joins no two files in a task once opening one costs as much as reading a `full_file`.
    pub fn setting(full_file: u64) -> (&'static str, String) {
        ("spark.sql.files.openCostInBytes", full_file.to_string())
    }

    /// What becomes of the order of the rows, unless each file keeps its own.
    pub fn change(self) -> Option<&'static str> {
        match self {
            Self::AsRead(1) | Self::ByFile | Self::Bundled(_) | Self::Placed(_) => None,
            Self::AsRead(_) => Some("small files are joined, one after the other"),
            _ => Some("the rows that stay may change their order and their file"),
        }
    }

    /// A guess at how many files come of it, where so many are `read`.
    pub fn files(self, read: u64) -> u64 {
        match self {
            Self::AsRead(files) | Self::Evenly(files) | Self::ByPartition(files) => files,
            Self::ByFile | Self::Bundled(_) | Self::Rebalanced => read,
            Self::Placed(placement) => read + placement.new_files(),
        }
    }

    /// `query`, spread in this way. A write that `is_dynamic` sorts by partition, and must not mix the rows by that.
    pub fn apply(self, table: &Table, query: &str, is_dynamic: bool) -> String {
        let (levels, columns) = (
            partition_filter::columns(table),
            quote::list(table.columns.iter().map(|column| quote::name(&column.name))),
        );
        let sorted = |rows: &str, order: &str| {
            format!(
                "SELECT {columns} FROM ({rows}) SORT BY {}",
                quote::list(levels.iter().cloned().chain([order.into()]))
            )
        };
        let by = levels.join(", ");
        let hint = match self {
            Self::ByFile if is_dynamic => {
                return sorted(
                    &format!("SELECT *, monotonically_increasing_id() AS __sdp_number FROM (\n{query}\n)"),
                    "__sdp_number",
                );
            }
            Self::Bundled(tasks) if is_dynamic => {
                let bundled = format!("SELECT {}* FROM (\n{query}\n)", Tasks::AtMost(tasks).hint());
                return Self::ByFile.apply(table, &bundled, is_dynamic);
            }
            Self::ByFile | Self::Bundled(_) => return query.into(),
            Self::Placed(placement) => {
                let rows = format!("SELECT *, {} AS __sdp_slot FROM (\n{query}\n)", placement.slot(table));
                return sorted(&placement.shuffle(table, &rows), Placement::ORDER);
            }
            Self::AsRead(tasks) => Tasks::AtMost(tasks).hint(),
            Self::Evenly(files) => Packing::Exactly(files).hint(),
            Self::ByPartition(count) => format!("/*+ REPARTITION({}, {by}) */ ", count.clamp(1, MAX_WRITERS)),
            Self::Rebalanced => format!("/*+ REBALANCE({by}) */ "),
        };
        format!("SELECT {hint}* FROM (\n{query}\n)")
    }
}

/// Holds only partitions that have files.
#[derive(Debug, Default)]
pub struct Files(BTreeMap<Partition, Contents>);

impl FromIterator<(Partition, Contents)> for Files {
    fn from_iter<I: IntoIterator<Item = (Partition, Contents)>>(partitions: I) -> Self {
        Self(partitions.into_iter().collect())
    }
}

impl Files {
    pub fn has(&self, partition: &Partition) -> bool {
        self.0.contains_key(partition)
    }

    pub fn bytes(&self) -> u64 {
        self.0.values().fold(0, |bytes, contents| bytes.saturating_add(contents.bytes))
    }

    pub fn volume(&self) -> Volume {
        let files = self.0.values().fold(0_u64, |files, contents| files.saturating_add(contents.files));
        Volume { files, bytes: self.bytes() }
    }

    pub fn tasks(&self, table: &Table, scope: &[Partition], new_rows: u64) -> Tasks {
        Tasks::for_files(table, scope.len(), self.volume(), new_rows)
    }

    /// A partition that gives rows and has no files is read from somewhere else.
    pub fn check_cover<'a>(
        &self,
        table: &Table,
        with_rows: impl IntoIterator<Item = &'a Partition>,
    ) -> Result<(), Rejection> {
        with_rows.into_iter().find(|partition| !self.0.contains_key(partition)).map_or(Ok(()), |partition| {
            Err(Rejection::unsafe_table(
                &table.name,
                &format!("the files of {} are not where the catalog says", partition.label(table)),
            ))
        })
    }

    /// A guess at the size of `partition` once it has gone from `before` rows to `after`.
    pub fn bytes_after(&self, partition: &Partition, (before, after): (u64, u64)) -> Option<u64> {
        let bytes = u128::from(self.0.get(partition)?.bytes) * u128::from(after);
        bytes.checked_div(before.into())?.try_into().ok()
    }

    /// A partition that fits a `full_file` keeps its number of files. A larger one is left to Spark,
    /// which packs small files as it reads the stage, unless that is through a Hive serde.
    pub fn packing(
        &self,
        table: &Table,
        partition: &Partition,
        rows @ (before, after): (u64, u64),
        full_file: u64,
    ) -> Option<Packing> {
        let Contents { files, bytes, largest } = *self.0.get(partition)?;
        let by_size = self.bytes_after(partition, rows)?.div_ceil(full_file.max(1));
        let needed = by_size.max(after.saturating_sub(before).div_ceil(NEW_ROWS_PER_FILE));
        if needed <= 1 {
            return Some(Packing::AtMost(files));
        }
        let enough = needed.max(bytes.div_ceil(largest.max(1)));
        (table.is_read_by_serde() && files / 2 >= enough).then_some(Packing::Exactly(enough))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(provider: &str) -> Table {
        Table { provider: provider.into(), ..Table::named("t") }
    }

    fn packing(provider: &str, [files, bytes, largest]: [u64; 3], rows: (u64, u64)) -> Option<Packing> {
        let files = Files::from_iter([(Partition::default(), Contents { files, bytes, largest })]);
        files.packing(&table(provider), &Partition::default(), rows, 128)
    }

    fn tasks(provider: &str, partitions: u64, bytes: u64, new_rows: u64) -> Tasks {
        let scope: Vec<_> = (0..partitions).map(|value| Partition::new(&[Some(value.to_string())])).collect();
        let one_file =
            |partition: &Partition| (partition.clone(), Contents { files: 1, bytes, largest: bytes });
        scope.iter().map(one_file).collect::<Files>().tasks(&table(provider), &scope, new_rows)
    }

    #[test]
    fn the_tasks_for_a_wide_hive_scope_follow_its_size_and_not_its_partitions() {
        assert_eq!(tasks("hive", 8, 100, 10), Tasks::One);
        assert_eq!(tasks("hive", 32, 100, 10), Tasks::Many);
        assert_eq!(tasks("hive", 2000, 100, 10), Tasks::AtMost(32));
        assert_eq!(tasks("hive", 20_000, 100, 10), Tasks::AtMost(200));
        assert_eq!(tasks("hive", 2000, 64 << 20, 10), Tasks::AtMost(8000));
        assert_eq!(tasks("hive", 2000, 100, 50_000_000), Tasks::AtMost(500));
        assert_eq!(tasks("parquet", 2000, 100, 10), Tasks::Many);
    }

    #[test]
    fn a_stage_has_no_more_files_than_it_replaces_unless_it_gains_many_rows() {
        let part = |files, megabytes: u64, gained| Part {
            read: Volume { files, bytes: megabytes << 20 },
            rows: 1,
            gained,
        };
        let spread = |parts: &[_], is_shuffled| Spread::of(parts, is_shuffled, 128 << 20);
        assert_eq!(spread(&[part(1, 900, 0), part(2, 1, 0)], false), Spread::AsRead(3));
        assert_eq!(spread(&[part(1, 900, 0)], true), Spread::Evenly(1));
        assert_eq!(spread(&[part(64, 320, 5)], true), Spread::Evenly(20));
        assert_eq!(spread(&[part(0, 0, 2_500_000)], true), Spread::Evenly(3));
        assert_eq!(spread(&[part(9, 200, 0), part(0, 0, 1)], true), Spread::ByPartition(2));
        assert_eq!(spread(&[part(9, 900, 0), part(0, 0, 1)], true), Spread::Rebalanced);
    }

    #[test]
    fn files_are_joined_blindly_only_where_all_of_them_would_fit_in_one() {
        assert_eq!(packing("parquet", [3, 90, 30], (1000, 1001)), Some(Packing::AtMost(3)));
        assert_eq!(packing("parquet", [3, 90, 30], (1000, 2000)), None);
        assert_eq!(packing("parquet", [1, 1, 1], (1_000_000, 21_000_000)), None);
        assert_eq!(packing("parquet", [1, 1, 1], (0, 5)), None);
    }

    #[test]
    fn a_large_hive_partition_is_repacked_once_it_has_twice_the_files_that_it_needs() {
        assert_eq!(packing("hive", [5, 300, 100], (1000, 1000)), None);
        assert_eq!(packing("hive", [6, 300, 100], (1000, 1000)), Some(Packing::Exactly(3)));
        assert_eq!(packing("hive", [60, 300, 5], (1000, 1000)), None);
        assert_eq!(packing("parquet", [6, 300, 100], (1000, 1000)), None);
    }
}
