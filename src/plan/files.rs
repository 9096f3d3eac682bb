//! The files that a scope has, and what follows from them for the tasks that read and replace them.

use std::collections::BTreeMap;

use super::Partition;
use super::folders::refuse;
use crate::sql::{Contents, Rejection, Table};

/// Up to these, one task reads a scope in less time than the shuffle between several would take.
const FEW_FILES: u64 = 8;
const FEW_BYTES: u64 = 16 << 20;
const FEW_NEW_ROWS: u64 = 100_000;

/// The size of a partition's old rows may say little about new ones.
const NEW_ROWS_PER_FILE: u64 = 1_000_000;

/// How many tasks read a scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tasks {
    One,
    #[default]
    Many,
}

/// How a commit spreads a partition over files. Each join or union of a statement would otherwise add some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Joins the stage's files, whatever their sizes, and keeps the order of their rows.
    AtMost(u64),
    /// Shuffles the rows into files of one size.
    Exactly(u64),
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
    pub fn bytes(&self) -> u64 {
        self.0.values().fold(0, |bytes, contents| bytes.saturating_add(contents.bytes))
    }

    pub fn tasks(&self, new_rows: u64) -> Tasks {
        let files = self.0.values().fold(0_u64, |files, contents| files.saturating_add(contents.files));
        let is_small = files <= FEW_FILES && self.bytes() <= FEW_BYTES && new_rows <= FEW_NEW_ROWS;
        if is_small { Tasks::One } else { Tasks::Many }
    }

    /// A partition that gives rows and has no files is read from somewhere else.
    pub fn check_cover<'a>(
        &self,
        table: &Table,
        with_rows: impl IntoIterator<Item = &'a Partition>,
    ) -> Result<(), Rejection> {
        with_rows.into_iter().find(|partition| !self.0.contains_key(partition)).map_or(Ok(()), |partition| {
            Err(refuse(
                table,
                format!("the files of {} are not where the catalog says", partition.label(table)),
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
    use crate::sql::TableName;

    fn packing(provider: &str, [files, bytes, largest]: [u64; 3], rows: (u64, u64)) -> Option<Packing> {
        let table = Table {
            name: TableName::new("db", "t"),
            columns: Vec::new(),
            partition_by: Vec::new(),
            provider: provider.into(),
            storage: Default::default(),
            created: String::new(),
            bucketed: false,
            partitions_in_catalog: true,
            properties: BTreeMap::new(),
        };
        let files = Files::from_iter([(Partition::default(), Contents { files, bytes, largest })]);
        files.packing(&table, &Partition::default(), rows, 128)
    }

    #[test]
    fn files_are_joined_blindly_only_where_all_of_them_would_fit_in_one() {
        assert_eq!(packing("parquet", [3, 90, 30], (1000, 1001)), Some(Packing::AtMost(3)));
        assert_eq!(packing("parquet", [3, 90, 30], (1000, 2000)), None);
        assert_eq!(packing("parquet", [1, 1, 1], (1_000_000, 21_000_000)), None);
        assert_eq!(packing("parquet", [1, 1, 1], (0, 5)), None);
    }

    #[test]
    fn a_large_hive_partition_is_evened_out_once_half_of_its_files_are_needless() {
        assert_eq!(packing("hive", [5, 300, 100], (1000, 1000)), None);
        assert_eq!(packing("hive", [6, 300, 100], (1000, 1000)), Some(Packing::Exactly(3)));
        assert_eq!(packing("hive", [60, 300, 5], (1000, 1000)), None);
        assert_eq!(packing("parquet", [6, 300, 100], (1000, 1000)), None);
    }
}
