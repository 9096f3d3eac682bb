//! The names of tables, of their side tables, and patterns over tables.

use std::fmt;

use crate::sql::{Name, Written, quote};

/// Follows a table's name in the name of its stage, and starts the endings of the other tables beside it.
pub const STAGE_SUFFIX: &str = "__sequel_delete_emulate";

/// A table that one statement makes beside its target. With the statement's id in its name, nothing that another
/// proxy sends can reach it by mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SideTable {
    /// The new rows. A commit that moves files calls this table its draft, and seals by creating [`TableName::stage`].
    Stage,
    /// A MERGE's source, read once.
    Source,
    /// New rows whose values are not deterministic, computed once.
    Rows,
    /// Adopts folders, so that dropping it deletes them.
    Sweep,
    /// The external table into whose folder `LOAD DATA` moves files.
    Door,
    /// The view that tells proxies without shared locks that the statement is running.
    Claim,
}

/// Stands between a table's name and the number of a transaction's second or later write to it.
const LATER_STAGE: &str = "__sequel_delete_emulate_write_";
/// The same for a transaction's id, in the name of the view that says how it ended.
const OUTCOME: &str = "__sequel_delete_emulate_tx_";
/// Ends the name of the table that holds a table's history. Unlike a side table, that outlives each rewrite.
pub const HISTORY_SUFFIX: &str = "__sequel_delete_emulate_history";
/// What follows [`STAGE_SUFFIX`] in the names without an id: the stage's, and those that a release may have left.
const FIXED_ENDINGS: [&str; 4] = ["", "_source", "_rows", "_sweep"];

impl SideTable {
    const ALL: [Self; 6] = [Self::Stage, Self::Source, Self::Rows, Self::Sweep, Self::Door, Self::Claim];

    /// Stands between the table's name and the id. All have one length.
    fn infix(self) -> &'static str {
        match self {
            Self::Stage => "__sequel_delete_emulate_open_",
            Self::Source => "__sequel_delete_emulate_from_",
            Self::Rows => "__sequel_delete_emulate_rows_",
            Self::Sweep => "__sequel_delete_emulate_wipe_",
            Self::Door => "__sequel_delete_emulate_door_",
            Self::Claim => "__sequel_delete_emulate_lock_",
        }
    }

    fn owner(table: &str) -> Option<&str> {
        let (_, ending) = table.rsplit_once(STAGE_SUFFIX)?;
        let is_side_table = FIXED_ENDINGS.contains(&ending)
            || Self::ALL.map(Self::infix).iter().chain(&[OUTCOME]).any(|it| split_id(table, it).is_some())
            || split_later_stage(table).is_some();
        is_side_table.then(|| &table[..table.len() - ending.len() - STAGE_SUFFIX.len()])
    }
}

/// Whether `text` can be the id of a statement or a transaction.
pub fn is_id(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn split_id<'a>(table: &'a str, infix: &str) -> Option<(&'a str, &'a str)> {
    table.rsplit_once(infix).filter(|(_, id)| is_id(id))
}

fn split_later_stage(table: &str) -> Option<(&str, u32)> {
    let (owner, digits) = table.rsplit_once(LATER_STAGE)?;
    Some((owner, digits.parse().ok().filter(|number: &u32| *number > 1 && number.to_string() == digits)?))
}

/// A table of the session catalog. The metastore ignores case, so both parts are lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName {
    schema: String,
    table: String,
}

impl TableName {
    pub const CATALOG: &'static str = "spark_catalog";

    pub fn new(schema: &str, table: &str) -> Self {
        Self { schema: schema.to_lowercase(), table: table.to_lowercase() }
    }

    /// Stands for every table, among those that were written.
    pub fn every() -> Self {
        Self::new("*", "*")
    }

    pub fn schema(&self) -> &str {
        &self.schema
    }

    pub fn table(&self) -> &str {
        &self.table
    }

    /// The one of the statement `id`.
    pub fn side_table(&self, kind: SideTable, id: &str) -> Self {
        Self::new(&self.schema, &format!("{}{}{id}", self.table, kind.infix()))
    }

    /// Whether it is named as [`Self::side_table`] names that `kind`.
    pub fn is(&self, kind: SideTable) -> bool {
        split_id(&self.table, kind.infix()).is_some()
    }

    /// A transaction keeps the stage of each write, so its writes to one table are numbered from 1.
    pub fn stage(&self, number: u32) -> Self {
        match number {
            ..=1 => Self::new(&self.schema, &format!("{}{STAGE_SUFFIX}", self.table)),
            _ => Self::new(&self.schema, &format!("{}{LATER_STAGE}{number}", self.table)),
        }
    }

    /// The inverse of [`Self::stage`].
    pub fn stage_number(&self) -> Option<u32> {
        let first = self.table.ends_with(STAGE_SUFFIX).then_some(1);
        first.or_else(|| Some(split_later_stage(&self.table)?.1))
    }

    /// The view that decides a `transaction` whose first write was to this table.
    pub fn outcome(&self, transaction: &str) -> Self {
        Self::new(&self.schema, &format!("{}{OUTCOME}{transaction}", self.table))
    }

    /// The inverse of [`Self::outcome`].
    pub fn transaction(&self) -> Option<&str> {
        Some(split_id(&self.table, OUTCOME)?.1)
    }

    /// The external table through which one committer moves files. `LOAD DATA` moves them into its folder.
    pub fn door(&self, committer: &str) -> Self {
        self.side_table(SideTable::Door, committer)
    }

    /// The second door of a commit in many folders. Its id is the statement's with every bit flipped.
    pub fn twin_door(&self, id: &str) -> Self {
        let flipped = id.chars().filter_map(|digit| char::from_digit(15 - digit.to_digit(16)?, 16));
        self.door(&String::from_iter(flipped))
    }

    pub fn history(&self) -> Self {
        Self { schema: self.schema.clone(), table: format!("{}{HISTORY_SUFFIX}", self.table) }
    }

    /// The inverse of [`Self::history`].
    pub fn history_owner(&self) -> Option<Self> {
        Some(Self::new(&self.schema, self.table.strip_suffix(HISTORY_SUFFIX)?))
    }

    pub fn is_door(&self) -> bool {
        self.is(SideTable::Door)
    }

    /// If this is a side table's name, the table that it belongs to.
    pub fn owner(&self) -> Option<Self> {
        Some(Self::new(&self.schema, SideTable::owner(&self.table)?))
    }

    pub fn schema_sql(&self) -> String {
        format!("{}.{}", Self::CATALOG, quote::name(&self.schema))
    }

    pub fn sql(&self) -> String {
        format!("{}.{}", self.schema_sql(), quote::name(&self.table))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

/// The tables that a name may stand for. A side table's name counts as its table's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TablePattern {
    schema: Option<String>,
    table: Option<String>,
}

impl TablePattern {
    pub const ANY: Self = Self { schema: None, table: None };

    fn new(schema: Option<&str>, table: &str) -> Self {
        let table = table.to_lowercase();
        let table = SideTable::owner(&table).or(table.strip_suffix(HISTORY_SUFFIX)).unwrap_or(&table);
        Self { schema: schema.map(str::to_lowercase), table: Some(table.to_owned()) }
    }

    pub fn in_schema(schema: &str) -> Self {
        Self { schema: Some(schema.to_lowercase()), table: None }
    }

    /// The inverse of [`Self::parts`].
    pub fn from_parts(schema: Option<String>, table: Option<String>) -> Self {
        Self { schema, table }
    }

    /// The schema and the table. `None` stands for any.
    pub fn parts(&self) -> (Option<&str>, Option<&str>) {
        (self.schema.as_deref(), self.table.as_deref())
    }

    /// The table, if it can be only one.
    pub fn table(&self) -> Option<TableName> {
        Some(TableName::new(self.schema.as_ref()?, self.table.as_ref()?))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        agree(&self.table, &other.table) && agree(&self.schema, &other.schema)
    }
}

impl From<&TableName> for Name {
    fn from(name: &TableName) -> Self {
        Self::qualified(&name.schema, &name.table)
    }
}

impl From<&Written> for TablePattern {
    fn from(written: &Written) -> Self {
        match written {
            Written::Table(name) => name.into(),
            Written::Schema(schema) => Self::in_schema(schema),
            Written::Anything => Self::ANY,
        }
    }
}

impl From<&Name> for TablePattern {
    fn from(name: &Name) -> Self {
        Self::new(name.parts().iter().rev().nth(1).map(String::as_str), name.last())
    }
}

impl From<&TableName> for TablePattern {
    fn from(name: &TableName) -> Self {
        Self::new(Some(&name.schema), &name.table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> TablePattern {
        (&Name::parse(text).unwrap()).into()
    }

    #[test]
    fn a_name_without_a_schema_may_be_in_any() {
        assert!(pattern("T").overlaps(&pattern("cat.db.`t`")));
        assert!(!pattern("other.t").overlaps(&pattern("db.t")));
        assert!(!pattern("u").overlaps(&pattern("db.t")));
        assert!(TablePattern::in_schema("DB").overlaps(&pattern("db.t")));
    }

    #[test]
    fn a_side_table_counts_as_its_table() {
        let table = TableName::new("db", "t");
        let others = [
            table.outcome("0a1b2c3d"),
            table.stage(1),
            table.stage(12),
            TableName::new("db", "t__sequel_delete_emulate_sweep"),
        ];
        for name in SideTable::ALL.map(|kind| table.side_table(kind, "0a1b2c3d")).into_iter().chain(others) {
            assert_eq!(pattern(&name.to_string()), pattern("db.t"));
        }
    }
}
