//! The files that a scope has, and what follows from them for the tasks that read and replace them.

use std::collections::BTreeMap;

use super::Partition;
use super::folders::refuse;
use crate::sql::{Contents, Rejection, Table};

/// What Spark reads in one task by default.
const BYTES_PER_FILE: u128 = 128 << 20;
/// The size of the old rows may say little about new ones.
const NEW_ROWS_PER_FILE: u64 = 1_000_000;

/// Up to this, one task reads a scope in less time than the shuffle between several would take.
const SMALL: Contents = Contents { files: 8, bytes: 16 << 20 };
const FEW_NEW_ROWS: u64 = 100_000;

/// How many tasks read a scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tasks {
    One,
    #[default]
    Many,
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
        let is_small = files <= SMALL.files && self.bytes() <= SMALL.bytes && new_rows <= FEW_NEW_ROWS;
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

    /// The most files for `partition` as it goes from `before` rows to `after`: as many as it has,
    /// unless those would be too large. Each join and union in a statement would otherwise add some.
    pub fn most_for(&self, partition: &Partition, before: u64, after: u64) -> Option<u64> {
        let Contents { files, bytes } = *self.0.get(partition)?;
        let bytes_after = (u128::from(bytes) * u128::from(after)).checked_div(before.into())?;
        let by_size = u64::try_from(bytes_after.div_ceil(BYTES_PER_FILE)).ok()?;
        Some(files.max(by_size).max(after.saturating_sub(before).div_ceil(NEW_ROWS_PER_FILE)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_gets_more_files_only_where_its_own_would_be_too_large() {
        let most = |files, megabytes: u64, before, after| {
            let contents = Contents { files, bytes: megabytes << 20 };
            Files::from_iter([(Partition::default(), contents)]).most_for(
                &Partition::default(),
                before,
                after,
            )
        };
        assert_eq!(most(3, 30, 1000, 1001), Some(3));
        assert_eq!(most(1, 1024, 1000, 1000), Some(8));
        assert_eq!(most(1, 100, 1000, 3000), Some(3));
        assert_eq!(most(1, 1, 1_000_000, 21_000_000), Some(20));
        assert_eq!(most(1, 1, 0, 5), None);
        assert_eq!(Files::default().most_for(&Partition::default(), 0, 5), None);
    }
}
