//! The names of tables, of their side tables, and patterns over tables.

use std::fmt;

use crate::sql::{Name, Written, quote};

/// A table that the proxy makes beside a target. The names are fixed, so a person can find them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SideTable {
    /// The rows that the scope should hold.
    Stage,
    /// A MERGE's source, read once.
    Source,
    /// New rows whose values are not deterministic, computed once.
    Rows,
    /// Adopts folders, so that dropping it deletes them.
    Sweep,
}

/// Stands between a table's name and a committer's id in the name of a door.
const DOOR: &str = "__sequel_delete_emulate_door_";

/// The same for the number of a transaction's second or later write to the table, in the name of that write's stage.
const LATER_STAGE: &str = "__sequel_delete_emulate_write_";
/// The same for a transaction's id, in the name of the view that says how it ended.
const OUTCOME: &str = "__sequel_delete_emulate_tx_";

/// Ends the name of the table that holds a table's history. Unlike a side table, that outlives each rewrite.
pub const HISTORY_SUFFIX: &str = "__sequel_delete_emulate_history";

impl SideTable {
    const ALL: [Self; 4] = [Self::Stage, Self::Source, Self::Rows, Self::Sweep];

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Stage => "__sequel_delete_emulate",
            Self::Source => "__sequel_delete_emulate_source",
            Self::Rows => "__sequel_delete_emulate_rows",
            Self::Sweep => "__sequel_delete_emulate_sweep",
        }
    }

    fn owner(table: &str) -> Option<&str> {
        let fixed = Self::ALL.iter().find_map(|kind| table.strip_suffix(kind.suffix()));
        fixed
            .or_else(|| [DOOR, OUTCOME].iter().find_map(|infix| Some(split_id(table, infix)?.0)))
            .or_else(|| Some(split_later_stage(table)?.0))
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

    pub fn schema(&self) -> &str {
        &self.schema
    }

    pub fn table(&self) -> &str {
        &self.table
    }

    pub fn side_table(&self, kind: SideTable) -> Self {
        Self { schema: self.schema.clone(), table: format!("{}{}", self.table, kind.suffix()) }
    }

    /// A transaction keeps the stage of each write, so its writes to one table are numbered from 1.
    pub fn stage(&self, number: u32) -> Self {
        match number {
            ..=1 => self.side_table(SideTable::Stage),
            _ => Self::new(&self.schema, &format!("{}{LATER_STAGE}{number}", self.table)),
        }
    }

    /// The inverse of [`Self::stage`].
    pub fn stage_number(&self) -> Option<u32> {
        let first = self.table.ends_with(SideTable::Stage.suffix()).then_some(1);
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
        Self::new(&self.schema, &format!("{}{DOOR}{committer}", self.table))
    }

    pub fn history(&self) -> Self {
        Self { schema: self.schema.clone(), table: format!("{}{HISTORY_SUFFIX}", self.table) }
    }

    /// The inverse of [`Self::history`].
    pub fn history_owner(&self) -> Option<Self> {
        Some(Self::new(&self.schema, self.table.strip_suffix(HISTORY_SUFFIX)?))
    }

    pub fn is_door(&self) -> bool {
        split_id(&self.table, DOOR).is_some()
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

    pub fn names_a_table(&self) -> bool {
        self.table.is_some()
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
        for kind in SideTable::ALL {
            assert_eq!(pattern(&format!("db.t{}", kind.suffix())), pattern("db.t"));
        }
        let table = TableName::new("db", "t");
        for name in [table.door("0a1b2c3d"), table.outcome("0a1b2c3d"), table.stage(12)] {
            assert_eq!(pattern(&name.to_string()), pattern("db.t"));
        }
    }
}
