//! The count and checksum of each partition's rows, whatever their order.

use std::collections::BTreeMap;

use super::row_hash::{column_hash, row_hash};
use crate::error::Rejection;
use crate::plan::{Row, Tasks, number, partition_filter, unreadable};
use crate::sql::quote;
use crate::table::{Column, Partition, Table};

/// A hash is summed in three parts of this width, so that no BIGINT sum overflows. That is
/// several times as fast as one DECIMAL sum, and the parts add up to the same number.
const PART_BITS: u32 = 22;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub rows: u64,
    /// The sum of the rows' 64-bit hashes.
    pub sum: i128,
}

/// Holds only partitions that have rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tallies(BTreeMap<Partition, Tally>);

impl Tallies {
    pub fn of(&self, partition: &Partition) -> Tally {
        self.0.get(partition).copied().unwrap_or_default()
    }

    pub fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.0.keys()
    }
}

/// Rows to tally: the text after FROM, with the table's columns under their own names.
pub struct Measure(String);

impl Measure {
    pub fn scope(table: &Table, scope: &[Partition]) -> Self {
        let within = partition_filter::within(table, &partition_filter::columns(table), scope);
        Self(format!("{} WHERE {within}", table.name.sql()))
    }

    pub fn stage(table: &Table) -> Self {
        Self(table.stage().sql())
    }

    pub fn selected(query: &str) -> Self {
        Self(format!("({query})"))
    }

    /// One query that tallies all of `sides`.
    pub fn query(table: &Table, sides: &[Self], tasks: Tasks) -> String {
        let side = |(index, side): (usize, &Self)| {
            let columns = [index.to_string()].into_iter().chain(sums()).chain(values(table));
            let rows = side.hashed(table, tasks, None);
            format!("SELECT {}\nFROM ({rows}){}", quote::list(columns), group_by(table))
        };
        sides.iter().enumerate().map(side).collect::<Vec<_>>().join("\nUNION ALL\n")
    }

    /// [`Self::query`] of `scope` alone, with a last column for the folder that the rows are read from.
    pub fn by_folder_query(table: &Table, scope: &[Partition], tasks: Tasks) -> String {
        let keys = keys(table).join(", ");
        let rows = Self::scope(table, scope).hashed(table, tasks, Some("input_file_name() AS file"));
        format!(
            "SELECT 0, sum(s0), sum(s1), sum(s2), sum(s3), {}, folder\n\
             FROM (SELECT {}, {keys}, regexp_replace(file, '/[^/]*\\u0024', '') AS folder\n\
             FROM ({rows}) GROUP BY file, {keys}) GROUP BY folder, {keys}",
            quote::list(values(table)),
            numbered(sums())
        )
    }

    /// For a table without partitions, three sides: its stage, its rows, and those that a DELETE keeps.
    /// The last two share one scan of `marked`, which is a [`crate::plan::Changes::marked_rows_query`].
    pub fn sifting_query(table: &Table, marked: &str, tasks: Tasks) -> String {
        let of_kept = sums().map(|sum| format!("{sum} FILTER (WHERE __sdp_kept)"));
        format!(
            "{}\nUNION ALL\nSELECT stack(2, 1, s0, s1, s2, s3, 2, s4, s5, s6, s7) FROM (SELECT {}\nFROM ({}))",
            Self::query(table, &[Self::stage(table)], tasks),
            numbered(sums().into_iter().chain(of_kept)),
            Self::selected(marked).hashed(table, tasks, Some("__sdp_kept")),
        )
    }

    /// Reads the result of a query with `N` sides.
    pub fn read<const N: usize>(rows: &[Row]) -> Result<[Tallies; N], Rejection> {
        let mut all = std::array::from_fn(|_| Tallies::default());
        for row in rows {
            let [side, count, low, middle, high, values @ ..] = row.as_slice() else {
                return Err(unreadable());
            };
            let part = |cell| number::<i64>(cell).map(i128::from);
            let sum = part(low)? + (part(middle)? << PART_BITS) + (part(high)? << (2 * PART_BITS));
            let rows = number::<u64>(count)?;
            let side: &mut Tallies = all.get_mut(number::<usize>(side)?).ok_or_else(unreadable)?;
            if rows > 0 {
                let tally = side.0.entry(Partition::new(values)).or_default();
                *tally = Tally { rows: tally.rows.saturating_add(rows), sum: tally.sum + sum };
            }
        }
        Ok(all)
    }

    /// A query whose one value counts the distinct rows of `scope` that the stage does not hold.
    pub fn strays(table: &Table, scope: &[Partition]) -> String {
        let [target, stage] =
            [Self::scope(table, scope), Self::stage(table)].map(|side| side.hashed(table, Tasks::Many, None));
        format!("SELECT count(1) FROM ({target}\nEXCEPT {stage})")
    }

    fn hashed(&self, table: &Table, tasks: Tasks, also: Option<&str>) -> String {
        let keys = named_keys(table);
        let columns =
            quote::list(keys.chain(also.map(String::from)).chain([format!("{} AS h", row_hash(table))]));
        format!("SELECT {}{columns} FROM {}", tasks.hint(), self.0)
    }
}

/// A sum over the values of `column`, which cannot overflow.
pub(super) fn column_sum(column: &Column) -> String {
    format!("sum({} & {})", column_hash(column), (1_u32 << PART_BITS) - 1)
}

fn keys(table: &Table) -> Vec<String> {
    (0..table.partition_by.len()).map(|index| format!("p{index}")).collect()
}

fn named_keys(table: &Table) -> impl Iterator<Item = String> {
    partition_filter::columns(table).into_iter().zip(keys(table)).map(|(sql, key)| format!("{sql} AS {key}"))
}

fn values(table: &Table) -> impl Iterator<Item = String> {
    keys(table).into_iter().map(|key| partition_filter::as_text(&key))
}

fn group_by(table: &Table) -> String {
    if table.is_partitioned() { format!(" GROUP BY {}", keys(table).join(", ")) } else { String::new() }
}

fn sums() -> [String; 4] {
    let mask = (1_u32 << PART_BITS) - 1;
    [
        "count(1)".into(),
        format!("sum(h & {mask})"),
        format!("sum(shiftright(h, {PART_BITS}) & {mask})"),
        format!("sum(shiftright(h, {}))", 2 * PART_BITS),
    ]
}

fn numbered(sums: impl IntoIterator<Item = String>) -> String {
    quote::list(sums.into_iter().enumerate().map(|(index, sum)| format!("{sum} AS s{index}")))
}
