//! The queries by which Spark judges a statement before any row is written.

use super::{Branch, Changes, Reads, union, where_clause};
use crate::plan::Partition;
use crate::sql::quote;

/// Past this many partitions, naming them saves little.
const MAX_NAMED: usize = 1000;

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
            self.from(branch.reads),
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
                .then(|| format!("{}SELECT {values} FROM {}", self.with, self.from(branch.reads)))
        };
        self.branches.iter().filter_map(one).collect()
    }

    /// Where Spark allows a target row only one match, queries that count the target rows which the
    /// probe saw, each once. The probe counts one for each of its matches.
    ///
    /// The last reads the whole table. Any before it reads only `seen`, and may count too few.
    pub fn cardinality_queries(&self, seen: &[Partition]) -> Vec<String> {
        let is_read = |reads| self.active().any(|branch| branch.reads == reads);
        if !is_read(Reads::Pairs) {
            return Vec::new();
        }
        let from = self.from(if is_read(Reads::UnmatchedTarget) { Reads::Target } else { Reads::Matched });
        let all = format!("{}SELECT count(1) FROM {from}", self.with);
        let is_narrow = self.table.is_partitioned() && seen.len() <= MAX_NAMED;
        is_narrow.then(|| format!("{all} WHERE {}", self.within(seen))).into_iter().chain([all]).collect()
    }
}
