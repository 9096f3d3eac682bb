//! Whether the keys that a table is configured with protect new files as well as an old file is protected.

use std::collections::BTreeMap;

use super::encrypted::{self, Encrypted};
use super::schema::leaf_paths;
use crate::table::Table;

pub const FACTORY: &str = "parquet.crypto.factory.class";
/// Parquet's own factory. It is the only one whose keys the proxy can learn, from the settings below.
const KNOWN_FACTORY: &str = "org.apache.parquet.crypto.keytools.PropertiesDrivenCryptoFactory";
pub const FOOTER_KEY: &str = "parquet.encryption.footer.key";
pub const COLUMN_KEYS: &str = "parquet.encryption.column.keys";
const UNIFORM_KEY: &str = "parquet.encryption.uniform.key";
const PLAIN_FOOTER: &str = "parquet.encryption.plaintext.footer";

/// The master keys with which Spark encrypts a table's new Parquet files.
pub struct Keys {
    footer: String,
    has_plain_footer: bool,
    /// By the path of each encrypted column. `None` if all are encrypted with the footer's key.
    columns: Option<BTreeMap<String, String>>,
}

impl Keys {
    /// `None` unless the new files are sure to be encrypted. `setting` looks up a setting of the session.
    pub fn of<'a>(
        table: &'a Table,
        setting: impl Fn(&str) -> Option<&'a str>,
        takes_sessions_keys: bool,
    ) -> Option<Self> {
        // Spark's writer gets the properties of a Hive table only.
        let own = |key| {
            table.option(key).or(table.properties.get(key).filter(|_| table.is_hive()).map(String::as_str))
        };
        let get = |key| own(key).or(setting(key).filter(|_| takes_sessions_keys)).map(str::trim);
        own(FACTORY).or(setting(FACTORY)).filter(|class| class.trim() == KNOWN_FACTORY)?;
        let has_plain_footer = own(PLAIN_FOOTER).or(setting(PLAIN_FOOTER));
        let has_plain_footer =
            has_plain_footer.is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"));
        if let Some(key) = get(UNIFORM_KEY) {
            return Some(Self { footer: key.into(), has_plain_footer, columns: None });
        }
        // As in `key:a,b;other:c`.
        let groups = get(COLUMN_KEYS)?.split(';').filter_map(|group| group.split_once(':'));
        let columns = groups
            .flat_map(|(key, paths)| paths.split(',').map(|path| (path.trim().into(), key.trim().into())));
        Some(Self { footer: get(FOOTER_KEY)?.into(), has_plain_footer, columns: Some(columns.collect()) })
    }

    pub fn protect_like(&self, table: &Table, file: &Encrypted<'_>) -> bool {
        match (file, &self.columns) {
            (Encrypted::Unknown, _) => false,
            (Encrypted::Footer { key, .. } | Encrypted::Columns { key, .. }, _) if *key != self.footer => {
                false
            }
            (Encrypted::Footer { .. }, _) if self.has_plain_footer => false,
            (Encrypted::Footer { .. }, None) => true,
            (Encrypted::Footer { page_indexes, .. }, Some(keys)) => {
                let paths =
                    Vec::from_iter(table.data_columns().flat_map(|it| leaf_paths(it.name.clone(), &it.ty)));
                encrypted::columns(page_indexes, paths.len()).is_some_and(|columns| {
                    columns
                        .iter()
                        .zip(&paths)
                        .all(|(is_encrypted, path)| !is_encrypted || keys.contains_key(path))
                })
            }
            (Encrypted::Columns { chunks, .. }, None) => chunks.iter().all(|(_, key)| *key == self.footer),
            (Encrypted::Columns { chunks, some_use_footers_key, .. }, Some(keys)) => {
                !some_use_footers_key && chunks.iter().all(|(path, key)| keys.get(path) == Some(key))
            }
        }
    }
}
