//! After a join, gives each rewritten file's rows a task of their own again, and their old order.
//!
//! A file has a *slot*: its number among the rewritten files of its partition, the smallest first.
//! Files that an OPTIMIZE joins share one.

use super::verify::row_hash;
use crate::sql::quote;
use crate::table::Table;
use crate::telemetry::Volume;

/// Past this many files, the lists of them in a query cost more than their order is worth.
pub const MAX_PLACED_FILES: usize = 1000;
/// A task writes a file for each of its partitions, so more than this are not needed.
pub(super) const MAX_WRITERS: u64 = 200;

/// The size of a partition's old rows may say little about new ones.
pub(super) const NEW_ROWS_PER_FILE: u64 = 1_000_000;

/// What the rewritten files of one partition come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part {
    /// Files that share a slot count as one.
    pub read: Volume,
    /// In the touched files.
    pub rows: u64,
    pub gained: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    tasks: u64,
    /// The most that a partition's old files take.
    slots: u64,
    /// How many more take the rows that come to a partition. With none, they follow those of its smallest file.
    new_slots: u64,
}

impl Placement {
    /// The rows that stay in their file come first.
    pub(super) const ORDER: &str =
        "NOT __sdp_stays, __sdp_origin.slot, __sdp_origin.piece, __sdp_origin.number";

    pub fn of(parts: &[Part], full_file: u64) -> Self {
        let new_files = |part: &Part| {
            let bytes = u128::from(part.read.bytes) * u128::from(part.gained) / u128::from(part.rows.max(1));
            let bytes = u64::try_from(bytes).unwrap_or(u64::MAX);
            let needed = bytes.div_ceil(full_file.max(1)).max(part.gained.div_ceil(NEW_ROWS_PER_FILE));
            let fits = bytes.saturating_add(part.read.bytes / part.read.files.max(1)) <= full_file;
            if needed <= 1 && fits { 0 } else { needed.min(MAX_PLACED_FILES as u64) }
        };
        let slots = parts.iter().map(|part| part.read.files).max().unwrap_or(0).max(1);
        let new_slots = parts.iter().map(new_files).max().unwrap_or(0);
        let files: u64 = parts.iter().map(|part| part.read.files.max(1)).sum();
        Self { tasks: files.min(MAX_WRITERS).max(slots + new_slots), slots, new_slots }
    }

    pub(super) fn new_files(self) -> u64 {
        self.new_slots
    }

    /// The slot of a row of a [`super::Changes::traced_rows_query`]. A task that is run again must choose the same.
    pub(super) fn slot(self, table: &Table) -> String {
        let of_arrival = match self.new_slots {
            0 => "0".into(),
            count => format!("{} + int(pmod({}, {count}))", self.slots, row_hash(table)),
        };
        format!("IF(__sdp_stays, __sdp_origin.slot, {of_arrival})")
    }

    /// Sends the `rows` of each `__sdp_slot` of a partition to another task, whose key is `__sdp_task`.
    pub(super) fn shuffle(self, table: &Table, rows: &str) -> String {
        let (tasks, levels) = (self.tasks, table.partition_columns().map(|column| quote::name(&column.name)));
        let first = format!("pmod(hash({}), {tasks})", quote::list(levels.chain(["0".into()])));
        format!(
            "SELECT /*+ REPARTITION({tasks}, __sdp_task) */ * FROM (SELECT *, array({})[({first} + __sdp_slot) % {tasks}] AS __sdp_task FROM (\n{rows}\n))",
            quote::list(keys(tasks).iter().map(u32::to_string))
        )
    }
}

/// For each of so many `tasks`, a number that Spark's shuffle sends there.
fn keys(tasks: u64) -> Vec<u32> {
    let mut keys = std::collections::BTreeMap::new();
    for key in 0..=i32::MAX as u32 {
        keys.entry(i64::from(spark_hash(key)).rem_euclid(tasks as i64)).or_insert(key);
        if keys.len() as u64 == tasks {
            break;
        }
    }
    keys.into_values().collect()
}

/// Murmur3 of an INT, with Spark's seed.
fn spark_hash(value: u32) -> i32 {
    let mixed = value.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593);
    let hash = (42 ^ mixed).rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64) ^ 4;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
    (hash ^ (hash >> 16)) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_sparks() {
        assert_eq!([0, 1, 2].map(spark_hash), [933_211_791, -559_580_957, 1_765_031_574]);
    }

    #[test]
    fn new_rows_get_files_of_their_own_only_if_an_old_one_would_outgrow_a_full_one() {
        let of = |parts: &[(u64, u64, u64)]| {
            let part = |&(files, bytes, gained)| Part { read: Volume { files, bytes }, rows: 100, gained };
            let Placement { tasks, slots, new_slots } =
                Placement::of(&Vec::from_iter(parts.iter().map(part)), 1000);
            [tasks, slots, new_slots]
        };
        assert_eq!(of(&[(3, 900, 5), (0, 0, 9)]), [4, 3, 0]);
        assert_eq!(of(&[(1, 5000, 0)]), [1, 1, 0]);
        assert_eq!(of(&[(1, 990, 5)]), [2, 1, 1]);
        assert_eq!(of(&[(2, 500, 500)]), [5, 2, 3]);
    }
}
