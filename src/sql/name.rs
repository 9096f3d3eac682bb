//! Names: as written, as resolved, and as patterns over tables.

use std::fmt;

use super::lex::{self, Tokens};
use super::quote;

/// A dotted name as a statement spells it, without the quotes. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(Vec<String>);

impl Name {
    /// The most parts that a name may have: a qualifier and a path into nested structs.
    pub(super) const MAX_PARTS: usize = 64;

    pub(super) fn new(parts: Vec<String>) -> Option<Self> {
        (1..=Self::MAX_PARTS).contains(&parts.len()).then_some(Self(parts))
    }

    /// Reads `text`, which must be one name and nothing else.
    pub fn parse(text: &str) -> Option<Self> {
        let mut tokens = lex::tokens(text);
        Self::read(&mut tokens).filter(|_| tokens.next().is_none())
    }

    pub(super) fn read(tokens: &mut Tokens<'_>) -> Option<Self> {
        let mut parts = vec![tokens.next()?.name()?.into_owned()];
        while parts.len() <= Self::MAX_PARTS && tokens.take_if(|t| t.is_symbol(b'.')).is_some() {
            parts.push(tokens.next()?.name()?.into_owned());
        }
        Self::new(parts)
    }

    /// If this has no schema, the same name in that of `other`.
    pub(super) fn beside(self, other: &Self) -> Self {
        match (self.0.len(), other.0.split_last()) {
            (1, Some((_, schema))) => Self([schema, &self.0].concat()),
            _ => self,
        }
    }

    pub fn parts(&self) -> &[String] {
        &self.0
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn sql(&self) -> String {
        self.0.iter().map(|part| quote::name(part)).collect::<Vec<_>>().join(".")
    }
}

impl From<&TableName> for Name {
    fn from(name: &TableName) -> Self {
        Self(vec![name.schema.clone(), name.table.clone()])
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// A table that the proxy makes beside a target. The names are fixed, so a person can find them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Companion {
    /// The rows that the scope should hold.
    Stage,
    /// A MERGE's source, read once.
    Source,
    /// New rows whose values are not deterministic, computed once.
    Rows,
    /// Adopts a folder that a killed job left, so that dropping it clears the folder.
    Sweep,
}

impl Companion {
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
        Self::ALL.iter().find_map(|kind| table.strip_suffix(kind.suffix()))
    }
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

    pub fn companion(&self, kind: Companion) -> Self {
        Self { schema: self.schema.clone(), table: format!("{}{}", self.table, kind.suffix()) }
    }

    /// If this is a companion's name, the table that it belongs to.
    pub fn owner(&self) -> Option<Self> {
        Some(Self::new(&self.schema, Companion::owner(&self.table)?))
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

/// The tables that a name may stand for. A companion's name counts as its table's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TablePattern {
    schema: Option<String>,
    table: Option<String>,
}

impl TablePattern {
    pub const ANY: Self = Self { schema: None, table: None };

    fn new(schema: Option<&str>, table: &str) -> Self {
        let table = table.to_lowercase();
        let table = Companion::owner(&table).unwrap_or(&table);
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

impl From<&Name> for TablePattern {
    fn from(name: &Name) -> Self {
        Self::new(name.0.iter().rev().nth(1).map(String::as_str), name.last())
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
    fn a_companion_counts_as_its_table() {
        for kind in Companion::ALL {
            assert_eq!(pattern(&format!("db.t{}", kind.suffix())), pattern("db.t"));
        }
    }
}
