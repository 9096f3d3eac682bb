//! Counts the rows that meet a condition, file by file, and notices a file that Spark has not understood.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Rejection;
use crate::plan::past::{names, stored_order};
use crate::plan::{Row, number, sample, touched, unreadable};
use crate::sql::{Body, Dml, Expr, quote};
use crate::table::{Column, Table};

const FILE: &str = "__sdp_file";
/// With these options, a malformed record or a header with other names fails the read.
const STRICT: [(&str, &str); 2] = [("option.mode", "FAILFAST"), ("option.enforceSchema", "false")];

/// A task's first rows, so that small files are among them, and then one row in 64. The lower 33 bits count in the task.
const IS_SAMPLED: &str = "__sdp_row % 8589934592 < 4096 OR __sdp_row % 64 = 0";

/// The rows that are to show that a file was understood. The condition is evaluated on all rows either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Witnesses {
    /// Takes half the time, but may miss a file or doubt a good one.
    Sample,
    All,
}

impl Witnesses {
    /// A sample could miss the garbled rows of a text file.
    pub fn fewest_for(table: &Table) -> Self {
        if table.is_text() { Self::All } else { Self::Sample }
    }
}

/// What is known of a file, and so how much must be shown before it counts as clean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// The table reads it.
    Table,
    /// The proxy has taken it from the table, or written it for the table.
    Proxy,
    /// It may have other columns, or end in the middle of a row.
    Unknown,
}

pub struct Condition<'a> {
    table: &'a Table,
    expr: Expr,
    alias: String,
    /// The columns that `expr` may read, in lower case.
    named: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileCount {
    /// Spark's name for the file.
    name: String,
    matching: u64,
    /// Spark gives rows for nearly any file, but these may not be the file's own.
    is_doubtful: bool,
}

impl<'a> Condition<'a> {
    pub fn of(table: &'a Table, delete: &Dml) -> Self {
        let expr = match &delete.body {
            Body::Rows { condition: Some(it), .. } => {
                it.without_schema(table.name.schema(), table.name.table())
            }
            _ => Expr::new("true"),
        };
        let alias = quote::name(delete.alias.as_deref().unwrap_or(table.name.table()));
        let named = match expr.has_star() {
            true => table.columns.iter().map(|it| it.name.to_lowercase()).collect(),
            false => expr.names(""),
        };
        Self { table, expr, alias, named }
    }

    /// Spark accepts this query unless the condition names a partition column. A `*` may stand for one.
    pub fn without_partitions_query(&self) -> Option<String> {
        let rows = format!("SELECT {} FROM {}", names(self.table.data_columns()), self.table.name.sql());
        let query = format!("SELECT 1 FROM ({rows}) AS {} WHERE (\n{}\n)", self.alias, self.expr.text());
        (!self.expr.has_star()).then_some(query)
    }

    pub fn table_query(&self, witnesses: Witnesses) -> String {
        self.query(&self.table_rows(), Provenance::Table, witnesses)
    }

    /// For `parts`, which are queries of the data columns and the partition's values. The table comes first without a
    /// row, because a union takes its columns' names and CHAR lengths from its first part.
    pub fn files_query(&self, parts: &[String], provenance: Provenance, witnesses: Witnesses) -> String {
        let parts = parts.iter().map(|part| format!("\nUNION ALL SELECT *, input_file_name() FROM ({part})"));
        self.query(
            &format!("{} WHERE false{}", self.table_rows(), String::from_iter(parts)),
            provenance,
            witnesses,
        )
    }

    fn table_rows(&self) -> String {
        format!(
            "SELECT {}, input_file_name() AS {FILE} FROM {}",
            names(stored_order(self.table)),
            self.table.name.sql()
        )
    }

    fn names(&self, column: &Column) -> bool {
        self.named.contains(&column.name.to_lowercase())
    }

    /// A file must have a value in any of these. A sample takes those that Spark reads anyway, if there are some.
    fn telling_columns(&self, witnesses: Witnesses) -> Vec<&Column> {
        let mut plain = sample::plain_columns(self.table);
        if witnesses == Witnesses::Sample {
            let first = plain.first().copied();
            plain.retain(|it| self.names(it));
            plain.extend(first.filter(|_| plain.is_empty()));
        }
        plain
    }

    /// The columns in which a file must have some value, since Spark gives NULL for a column that it does not find.
    /// Only the table gives a DEFAULT instead. Text with another delimiter ends before its last column.
    fn vouching_columns(&self, provenance: Provenance) -> Vec<&Column> {
        let has_delimiter = self.table.is_text() && self.table.format() != "json";
        let last = self.table.data_columns().last().filter(|_| has_delimiter);
        let vouches = |it: &&Column| match provenance {
            Provenance::Table => false,
            Provenance::Proxy => self.names(it) && it.default.is_some(),
            Provenance::Unknown => self.names(it) || last == Some(it),
        };
        self.table.data_columns().filter(vouches).collect()
    }

    /// Every row of every file is read, since a file without a row in the answer is not known to have been opened.
    fn query(&self, rows: &str, provenance: Provenance, witnesses: Witnesses) -> String {
        let has_value = |it: &Column| format!("isnotnull({})", quote::name(&it.name));
        let plain = self.telling_columns(witnesses);
        let has_any = Vec::from_iter(plain.iter().copied().map(has_value)).join(" OR ");
        let is_garbled = match self.table.is_text() {
            true => {
                format!("NOT ({has_any}) OR instr(CAST(struct({}) AS STRING), char(0)) > 0", names(plain))
            }
            false => "false".into(),
        };
        // Each sign must hold in some row.
        let signs =
            Vec::from_iter(self.vouching_columns(provenance).into_iter().map(has_value).chain([has_any]));
        let from = format!("FROM ({rows}) AS {}", self.alias);
        let condition = format!("(\n{}\n)", self.expr.text());
        let every = |is_match: &str| {
            let labels = quote::list((0..signs.len()).map(|at| format!("s{at}")));
            let signs = quote::list(signs.iter().enumerate().map(|(at, sign)| format!("{sign} AS s{at}")));
            let values = format!("{is_match} AS m, {is_garbled} AS g, {signs}");
            match witnesses {
                Witnesses::All => format!("SELECT {FILE}, {values} {from}"),
                // Naming a row's file costs as much as reading the row, so it comes after the filter.
                Witnesses::Sample => format!(
                    "SELECT input_file_name() AS {FILE}, m, g, {labels} \
                     FROM (SELECT {values}, monotonically_increasing_id() AS __sdp_row {from}) WHERE m OR {IS_SAMPLED}"
                ),
            }
        };
        // Older Sparks take a subquery only in a WHERE.
        let rows = match self.expr.has_subquery() {
            true => {
                let rest = ", false".repeat(signs.len() + 1);
                format!("{}\nUNION ALL SELECT {FILE}, true{rest} {from} WHERE {condition}", every("false"))
            }
            false => every(&condition),
        };
        let lacks = String::from_iter((0..signs.len()).map(|at| format!(" OR NOT any(s{at})")));
        format!("SELECT {FILE}, count_if(m), int(any(g){lacks}) FROM ({rows}) GROUP BY {FILE}")
    }
}

/// `None` unless the table's reader is lenient and can be told not to be.
pub fn with_strict_reader(table: &Table) -> Option<Table> {
    let mut strict = matches!(table.format(), "csv" | "json").then(|| table.clone())?;
    for (key, value) in STRICT {
        strict.properties.retain(|it, _| !it.eq_ignore_ascii_case(key));
        strict.properties.insert(key.into(), value.into());
    }
    Some(strict)
}

impl FileCount {
    pub fn read_all(rows: &[Row]) -> Result<Vec<Self>, Rejection> {
        let one = |row: &Row| {
            let [Some(name), matching, doubts] = row.as_slice() else { return Err(unreadable()) };
            Ok(Self {
                name: name.clone(),
                matching: number(matching)?,
                is_doubtful: number::<u8>(doubts)? > 0,
            })
        };
        rows.iter().map(one).collect()
    }

    /// The paths that Spark's name may mean, the likeliest first. A serde gives a path, and Spark's own reader a URI.
    pub fn paths(&self, is_read_by_serde: bool) -> Vec<String> {
        let mut paths = Vec::from_iter(touched::readings(&self.name).iter().map(|it| it.path().to_owned()));
        if !is_read_by_serde && paths.len() > 1 {
            paths.swap(0, 1);
        }
        paths
    }

    /// By the path of the file that each is of, or else by Spark's name. No match is lost if two names mean one file.
    pub fn by_path(
        counts: Vec<Self>,
        is_read_by_serde: bool,
        exists: impl Fn(&str) -> bool,
    ) -> BTreeMap<String, Self> {
        let mut by_path = BTreeMap::<String, Self>::new();
        for mut count in counts {
            let path =
                count.paths(is_read_by_serde).into_iter().find(|it| exists(it)).unwrap_or(count.name.clone());
            if let Some(other) = by_path.get(&path) {
                count.matching = count.matching.saturating_add(other.matching);
                count.is_doubtful = true;
            }
            by_path.insert(path, count);
        }
        by_path
    }

    pub fn is_settled(&self) -> bool {
        self.result().is_ok()
    }

    /// The number of matching rows, or why there may be some although none was found.
    pub fn result(&self) -> Result<u64, String> {
        match self {
            Self { matching: 0, is_doubtful: true, .. } => {
                Err("Not counted: it may have another format, or lack a column that the condition needs"
                    .into())
            }
            _ => Ok(self.matching),
        }
    }
}
