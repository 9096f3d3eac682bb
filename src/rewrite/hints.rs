//! How a commit spreads its work. No row depends on it and no manifest records it, so recovery goes without.

use std::collections::BTreeMap;

use super::manifest::Entry;
use super::survey::Survey;
use crate::plan::{Packing, Partition, Tasks};
use crate::sql::Table;

pub(super) const PARTITIONS_PER_STATEMENT: usize = 25;
/// A statement writes its partitions one after another, within one deadline. Staging wrote them side by side.
const BYTES_PER_STATEMENT: u64 = 128 << 20;

#[derive(Default)]
pub(super) struct Hints {
    pub packing: BTreeMap<Partition, Packing>,
    pub tasks: Tasks,
    bytes: BTreeMap<Partition, u64>,
    /// Set once a statement with more partitions was stopped.
    pub max_partitions: Option<usize>,
}

impl Hints {
    pub fn new(table: &Table, survey: &Survey<'_>, partitions: &[Entry], full_file: u64) -> Self {
        let mut hints = Self { tasks: survey.tasks, ..Self::default() };
        for Entry { values, before, after, .. } in partitions {
            let (files, rows) = (&survey.files, (before.rows, after.rows));
            hints
                .packing
                .extend(files.packing(table, values, rows, full_file).map(|how| (values.clone(), how)));
            hints.bytes.extend(files.bytes_after(values, rows).map(|bytes| (values.clone(), bytes)));
        }
        hints
    }

    /// The first of `partitions`, and as many more as one statement should commit with it.
    pub fn batch<'p>(&self, partitions: &'p [Partition]) -> &'p [Partition] {
        let mut bytes = 0_u64;
        let fit = partitions.iter().take(self.max_partitions.unwrap_or(PARTITIONS_PER_STATEMENT)).take_while(
            |partition| {
                bytes = bytes.saturating_add(self.bytes.get(partition).copied().unwrap_or_default());
                bytes <= BYTES_PER_STATEMENT
            },
        );
        partitions.get(..fit.count().max(1)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_commits_many_small_partitions_or_one_large() {
        let partitions: Vec<_> = (0..40).map(|value| Partition::new(&[Some(value.to_string())])).collect();
        let megabytes = [500, 50, 50, 50].map(|size: u64| size << 20);
        let hints = Hints { bytes: partitions.iter().cloned().zip(megabytes).collect(), ..Hints::default() };
        assert_eq!([0, 1, 3, 28, 40].map(|done| hints.batch(&partitions[done..]).len()), [1, 2, 25, 12, 0]);
    }
}
