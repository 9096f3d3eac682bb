//! The format numbers, and how a key and its value are spelt in a table's properties.

use std::time::Duration;

use crate::table::TableName;

/// That of a table which is not sealed, and of an overwrite that a release has sealed.
pub(super) const FORMAT: &str = "1";
/// Those of a release's moves: plain, as a version in the table's history, and as a write of a transaction.
pub(super) const MOVE_FORMAT: &str = "2";
pub(super) const KEEPING_FORMAT: &str = "3";
/// A transaction's outcome has it too.
pub(super) const TRANSACTION_FORMAT: &str = "4";
/// What every seal writes.
pub(super) const SEALED_FORMAT: &str = "5";
/// Some metastores keep at most 4,000 characters in a property.
pub const MAX_PROPERTY: usize = 3800;

pub type Properties = Vec<(String, String)>;

pub(super) fn key(name: &str) -> String {
    format!("spark-dml-proxy.{name}")
}

pub(super) fn property(name: &str, value: impl ToString) -> (String, String) {
    (key(name), value.to_string())
}

pub(super) fn comment(text: impl Into<String>) -> (String, String) {
    ("comment".into(), text.into())
}

pub(super) fn read_name(text: &str) -> Option<TableName> {
    text.split_once('.').map(|(schema, table)| TableName::new(schema, table))
}

pub(super) fn millis(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}
