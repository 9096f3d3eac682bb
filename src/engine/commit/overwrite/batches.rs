//! How an overwrite spreads its work over statements, tasks and files.
//!
//! The batches affect no row, and no manifest records them, so recovery uses the defaults.

use std::collections::BTreeMap;

use crate::engine::journal::PartitionChange;
use crate::engine::scope_files::ScopeFiles;
use crate::plan::{Packing, Tasks};
use crate::table::{Partition, Table};

pub(super) const PARTITIONS_PER_STATEMENT: usize = 25;
/// A statement writes its partitions one after another, within one deadline, whereas staging wrote them in parallel.
const BYTES_PER_STATEMENT: u64 = 128 << 20;

#[derive(Default)]
pub(super) struct Batches {
    pub packing: BTreeMap<Partition, Packing>,
    pub tasks: Tasks,
    bytes: BTreeMap<Partition, u64>,
    /// Set once a statement with more partitions was stopped.
    pub max_partitions: Option<usize>,
}

impl Batches {
    pub fn new(
        table: &Table,
        scope: &ScopeFiles<'_>,
        partitions: &[PartitionChange],
        full_file: u64,
    ) -> Self {
        let mut batches = Self { tasks: scope.tasks, ..Self::default() };
        for PartitionChange { values, before, after, .. } in partitions {
            let rows = (before.rows, after.rows);
            let packing = scope.files.packing(table, values, rows, full_file);
            batches.packing.extend(packing.map(|how| (values.clone(), how)));
            batches.bytes.extend(scope.files.bytes_after(values, rows).map(|bytes| (values.clone(), bytes)));
        }
        batches
    }

    /// The first of `partitions`, and as many more as one statement should commit with it.
    pub fn first<'p>(&self, partitions: &'p [Partition]) -> &'p [Partition] {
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
        let batches =
            Batches { bytes: partitions.iter().cloned().zip(megabytes).collect(), ..Batches::default() };
        assert_eq!([0, 1, 3, 28, 40].map(|done| batches.first(&partitions[done..]).len()), [1, 2, 25, 12, 0]);
    }
}
