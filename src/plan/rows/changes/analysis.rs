//! The queries by which Spark judges a statement before any row is written.

use super::{Branch, BranchRows, Changes, union, where_clause};
use crate::plan::rows::convert::abridged;
use crate::plan::{Row, partition_filter};
use crate::sql::{Expr, quote};
use crate::table::{Column, Partition};

/// Past this many partitions, naming them saves little.
const MAX_NAMED: usize = 1000;
/// How much of a key an error shows: its first columns, and the first characters of each name and value.
const KEY_COLUMNS: usize = 6;
const KEY_WIDTH: usize = 50;

impl Changes {
    /// A query that has the conditions in it and no assigned value.
    pub fn conditions_query(&self) -> String {
        self.with.clone() + &union(self.active().map(|branch| self.tests(branch, branch.conditions())))
    }

    /// A query that has all of the user's text in it and little else, so that Spark's errors speak
    /// of that text. A WHERE takes no aggregate or generator, and neither does an assignment.
    pub fn analysis_query(&self) -> String {
        let one = |branch: &Branch| {
            let tests = quote::list(branch.values().map(|value| format!("{value} IS NULL")));
            let values = (!tests.is_empty()).then(|| format!("coalesce({tests})"));
            union(
                [self.tests(branch, branch.conditions()), self.tests(branch, values.into_iter())].into_iter(),
            )
        };
        self.with.clone() + &union(self.active().map(one))
    }

    fn tests(&self, branch: &Branch, tests: impl Iterator<Item = String>) -> String {
        format!(
            "SELECT 1 FROM {}{}",
            self.from(branch.rows),
            where_clause(&tests.collect::<Vec<_>>().join(" OR "))
        )
    }

    /// For each branch that assigns, a query with one column for each assigned value.
    pub fn value_queries(&self) -> Vec<String> {
        let one = |branch: &Branch| {
            let values = quote::list(
                branch.values().enumerate().map(|(index, value)| format!("{value} AS __sdp_value{index}")),
            );
            (!values.is_empty())
                .then(|| format!("{}SELECT {values} FROM {}", self.with, self.from(branch.rows)))
        };
        self.branches.iter().filter_map(one).collect()
    }

    /// For an OPTIMIZE: a query that passes analysis if the condition names only partition columns.
    pub fn partition_condition_query(&self) -> Option<String> {
        let condition = self.branches.first()?.conditions().next()?;
        let levels = partition_filter::columns(&self.table).into_iter().chain(["0 AS __sdp_none".into()]);
        Some(format!(
            "SELECT 1 FROM (SELECT {} FROM {}) AS {} WHERE {condition}",
            quote::list(levels),
            self.target,
            self.alias
        ))
    }

    /// Counts the target's rows that may go for not being among the source's, if some may.
    pub fn exposed_rows_query(&self) -> Option<String> {
        let filter = match self.branches.first() {
            Some(old) if self.inserts_query() => old.conditions().collect(),
            _ => self.reads(BranchRows::UnmatchedTarget).then(String::new)?,
        };
        Some(format!("SELECT count(1) FROM {}{}", self.target, where_clause(&filter)))
    }

    /// Where Spark checks it, a query whose one value is above zero if some target row matches
    /// several source rows.
    pub fn cardinality_query(&self) -> Option<String> {
        let count = |rows| format!("(SELECT count(1) FROM {})", self.from(rows));
        let is_unique = self.key_filter.as_ref().is_some_and(|it| it.is_unique);
        (self.reads(BranchRows::Pairs) && !is_unique).then(|| {
            format!("{}SELECT {} - {}", self.with, count(BranchRows::Pairs), count(BranchRows::Matched))
        })
    }

    /// After [`Self::cardinality_query`] has found a violation, a query for the key of one target row
    /// that matches several source rows. [`Self::describe_key`] reads its row.
    pub fn repeated_key_query(&self) -> String {
        let key = self.key();
        let text = |(index, column): (usize, &&Column)| {
            let value = self.column(&column.name);
            let text = if column.ty.family() == "binary" {
                format!("hex({value})")
            } else {
                format!("CAST({value} AS STRING)")
            };
            format!("left({text}, {}) AS k{index}", KEY_WIDTH + 1)
        };
        let texts = quote::list(key.iter().enumerate().map(text));
        let names = quote::list((0..key.len()).map(|index| format!("k{index}")));
        let side = |(rows, weight)| format!("SELECT {texts}, {weight} AS n FROM {}", self.from(rows));
        let sides = union([(BranchRows::Pairs, 1), (BranchRows::Matched, -1)].into_iter().map(side));
        format!(
            "{}SELECT {names} FROM (\n{sides}\n) GROUP BY {names} HAVING sum(n) > 0 ORDER BY {names} LIMIT 1",
            self.with
        )
    }

    /// For people: `id = 7, city = 'Oslo'`.
    pub fn describe_key(&self, row: &Row) -> String {
        let pair = |(column, value): (&Column, &Option<String>)| {
            let value = match value.as_deref().map(|value| abridged(value, KEY_WIDTH)) {
                None => "NULL".into(),
                Some(value) if column.ty.is_text() => format!("'{value}'"),
                Some(value) => value,
            };
            format!("{} = {value}", abridged(&column.name, KEY_WIDTH))
        };
        quote::list(self.key().into_iter().zip(row).map(pair))
    }

    /// The target's columns that the ON condition uses, or its first ones if that uses none.
    fn key(&self) -> Vec<&Column> {
        let names = Expr::new(&self.on).names(&self.source_name);
        let columns = self.table.columns.iter();
        let used = columns.clone().filter(|column| names.contains(&column.name.to_lowercase()));
        let used: Vec<_> = used.take(KEY_COLUMNS).collect();
        if used.is_empty() { columns.take(KEY_COLUMNS).collect() } else { used }
    }

    /// Counts the target rows that the probe saw in the partitions `seen`, each once. The probe counts
    /// a row for each of its matches, so an equal number makes [`Self::cardinality_query`] needless.
    pub fn seen_rows_query(&self, seen: &[Partition]) -> String {
        let from = self.from(if self.reads(BranchRows::UnmatchedTarget) {
            BranchRows::Target
        } else {
            BranchRows::Matched
        });
        let filter = if seen.len() <= MAX_NAMED { where_clause(&self.within(seen)) } else { String::new() };
        format!("{}SELECT count(1) FROM {from}{filter}", self.with)
    }

    fn reads(&self, rows: BranchRows) -> bool {
        self.active().any(|branch| branch.rows == rows)
    }
}
