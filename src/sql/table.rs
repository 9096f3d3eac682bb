//! What the catalog says about a table.

use std::collections::BTreeMap;
use std::fmt;

use super::{TableName, Type};

/// What a name stands for in a session.
#[derive(Clone, Debug)]
pub enum Relation {
    /// A table of the session catalog that Spark reads through its V1 path.
    Table(Box<Table>),
    View,
    /// A DataSource V2 table, which brings its own DML or its own refusal.
    Native,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub name: TableName,
    pub columns: Vec<Column>,
    /// Indexes into `columns`, in the order of the folder levels.
    pub partition_by: Vec<usize>,
    /// Lower case. `hive` for a table made with `STORED AS`.
    pub provider: String,
    pub storage: Storage,
    pub created: String,
    pub bucketed: bool,
    pub partitions_in_catalog: bool,
    /// Table properties, and options under `option.`.
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// The SQL of the column's DEFAULT.
    pub default: Option<String>,
}

/// Where and how a table or a partition is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    pub location: Location,
    pub serde: String,
    pub input_format: String,
    /// Serde properties, as the one line that DESCRIBE gives.
    pub options: String,
}

impl Storage {
    /// Whether a Hive table is in Parquet or ORC, which describe themselves and which Spark reads by itself.
    pub fn is_columnar(&self) -> bool {
        self.serde.ends_with("ParquetHiveSerDe") || self.serde.ends_with("OrcSerde")
    }
}

/// The files that lie directly in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    pub files: u64,
    pub bytes: u64,
    pub largest: u64,
}

impl Table {
    pub fn is_hive(&self) -> bool {
        self.provider == "hive"
    }

    pub fn is_partitioned(&self) -> bool {
        !self.partition_by.is_empty()
    }

    pub fn partition_columns(&self) -> impl Iterator<Item = &Column> {
        self.partition_by.iter().map(|&index| &self.columns[index])
    }

    pub fn data_columns(&self) -> impl Iterator<Item = &Column> {
        let columns = self.columns.iter().enumerate();
        columns.filter(|(index, _)| !self.partition_by.contains(index)).map(|(_, column)| column)
    }

    /// A table property or an option. Spark ignores the case of options.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let mut properties = self.properties.iter();
        properties
            .find(|(name, _)| name.strip_prefix("option.").unwrap_or(name).eq_ignore_ascii_case(key))
            .map(|(_, value)| value.as_str())
    }
}

/// A folder or file as Hadoop prints it: `scheme://authority/path`, not percent-encoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    root: String,
    path: String,
}

impl Location {
    pub fn parse(text: &str) -> Self {
        let after_scheme = text.find(":/").map_or(0, |at| at + 1);
        let path_at = match text[after_scheme..].strip_prefix("//") {
            Some(rest) => after_scheme + 2 + rest.find('/').unwrap_or(rest.len()),
            None => after_scheme,
        };
        let (root, path) = text.split_at(path_at);
        Self { root: root.trim_end_matches('/').into(), path: path.trim_end_matches('/').into() }
    }

    /// The scheme and authority.
    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn join(&self, relative: &str) -> Self {
        Self { root: self.root.clone(), path: format!("{}/{relative}", self.path) }
    }

    pub fn parent(&self) -> Self {
        let path = self.path.rsplit_once('/').map_or("", |(parent, _)| parent);
        Self { root: self.root.clone(), path: path.into() }
    }

    /// Whether `other` may be this folder or lie below it.
    ///
    /// One file system has several spellings, so only two different hosts or buckets tell apart.
    pub fn contains(&self, other: &Self) -> bool {
        let elsewhere = matches!((self.host(), other.host()), (Some(a), Some(b)) if a != b);
        let below = other.path.strip_prefix(&self.path);
        !elsewhere && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path && self.contains(other)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    fn host(&self) -> Option<&str> {
        self.root.split_once("//")?.1.split(':').next()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.root, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contains(outer: &str, inner: &str) -> bool {
        Location::parse(outer).contains(&Location::parse(inner))
    }

    #[test]
    fn containment_goes_by_whole_segments_and_ignores_spelling() {
        assert!(contains("file:/w/db", "file:///w/db/t"));
        assert!(contains("s3://b/", "s3a://b/t"));
        assert!(contains("hdfs://nn:8020/w", "hdfs:///w/"));
        assert!(!contains("file:/w/t", "file:/w/t__sequel_delete_emulate"));
        assert!(!contains("s3a://one", "s3a://two/t"));
    }
}
