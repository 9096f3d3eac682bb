//! Which tables were rewritten when.

use std::collections::BTreeMap;

use super::Version;
use crate::table::TableName;

/// The last rewrite of each of the `KEPT` most recently rewritten tables. If more tables are rewritten while a session
/// is idle, every table counts as rewritten for that session.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Versions<const KEPT: usize = 100_000>(BTreeMap<Version, TableName>);

impl<const KEPT: usize> Versions<KEPT> {
    pub fn from_tables(tables: BTreeMap<Version, TableName>) -> Self {
        Self(tables)
    }

    pub fn tables(&self) -> &BTreeMap<Version, TableName> {
        &self.0
    }

    pub fn current(&self) -> Version {
        self.0.last_key_value().map_or(0, |(version, _)| *version)
    }

    pub fn since(&self, version: Version) -> (Version, Vec<TableName>) {
        let has_forgotten = self.0.len() == KEPT
            && self.0.first_key_value().is_some_and(|(first, _)| *first > version.saturating_add(1));
        let known = self.0.range(version.saturating_add(1)..).map(|(_, table)| table.clone());
        (self.current(), known.chain(has_forgotten.then(TableName::every)).collect())
    }

    pub fn note(&mut self, table: &TableName) {
        let version = self.current() + 1;
        self.0.retain(|_, earlier| earlier != table);
        self.0.insert(version, table.clone());
        if self.0.len() > KEPT {
            self.0.pop_first();
        }
    }
}
