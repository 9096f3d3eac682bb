//! Signatures on what the proxy stores, each an HMAC-SHA256 of a JSON array of texts, in hex.

use std::collections::BTreeMap;

use ring::hmac::{self, Key};

use super::properties::{Properties, key, property, read_hex};
use crate::plan::history::is_same_time;
use crate::table::{Table, TableName};

/// What a signature says.
#[derive(Clone, Copy)]
pub enum Signed<'a> {
    /// The side table of this name and statement id may be dropped, with its folder.
    Spare(&'a TableName, &'a str),
    /// The moves of the stage of this name and statement id are being taken back.
    Undoing(&'a TableName, &'a str),
    /// The transaction that this view decides has committed, on these tables.
    Committed(&'a TableName, &'a [TableName]),
    /// This stage is sealed, with the manifest that these properties hold.
    Sealed(&'a Table, &'a BTreeMap<String, String>),
    /// This table and its folder are a history.
    History(&'a Table),
}

impl Signed<'_> {
    fn property(self) -> &'static str {
        match self {
            Self::Spare(..) => "signed.spare",
            Self::Undoing(..) => "signed.undoing",
            Self::Committed(..) => "signed.committed",
            Self::Sealed(..) => "signed.sealed",
            Self::History(_) => "signed.history",
        }
    }

    /// The creation time is signed too. Anybody can copy properties to a new table, but nobody can give the new table
    /// the old table's creation time.
    fn created(&self) -> &str {
        match self {
            Self::Sealed(table, _) | Self::History(table) => &table.created,
            _ => "",
        }
    }

    fn message(self, created: &str) -> Vec<u8> {
        let place = |table: &Table| [table.name.to_string(), table.storage.location.to_string()];
        let parts: Vec<String> = match self {
            Self::Spare(name, id) | Self::Undoing(name, id) => vec![name.to_string(), id.into()],
            Self::Committed(view, tables) => {
                [view].into_iter().chain(tables).map(ToString::to_string).collect()
            }
            Self::Sealed(stage, properties) => {
                let chunks = (0..).map_while(|index| properties.get(&key(&format!("manifest.{index}"))));
                place(stage).into_iter().chain(chunks.cloned()).collect()
            }
            Self::History(table) => place(table).into(),
        };
        serde_json::to_vec(&[vec![self.property().into(), created.into()], parts].concat())
            .unwrap_or_default()
    }

    /// Signs with the first of `keys`. Returns no property if there is no key.
    pub fn sign(self, keys: &[Key]) -> Properties {
        let created = self.created();
        let value = |key| {
            format!("{}:{}", hex::encode(hmac::sign(key, &self.message(created))), hex::encode(created))
        };
        keys.first().map(|key| property(self.property(), value(key))).into_iter().collect()
    }

    /// Whether `properties` have this signature, by any of `keys`.
    pub fn is_in(self, properties: &BTreeMap<String, String>, keys: &[Key]) -> bool {
        let read = || {
            let (tag, created) = properties.get(&key(self.property()))?.split_once(':')?;
            Some((hex::decode(tag).ok()?, read_hex(created)?))
        };
        read().is_some_and(|(tag, created)| {
            let message = self.message(&created);
            is_same_time(&created, self.created())
                && keys.iter().any(|key| hmac::verify(key, &message, &tag).is_ok())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Location;

    fn keys(texts: &[&str]) -> Vec<Key> {
        texts.iter().map(|text| Key::new(hmac::HMAC_SHA256, text.as_bytes())).collect()
    }

    fn stage() -> Table {
        let mut stage = Table::named("t__sequel_delete_emulate");
        stage.created = "Wed Dec 30 04:01:04 UTC 2026".into();
        stage.storage.location = Location::parse("hdfs://nn/w/work");
        stage
    }

    #[test]
    fn the_first_key_signs_and_any_verifies() {
        let stage = stage();
        let signed = BTreeMap::from_iter(Signed::History(&stage).sign(&keys(&["old", "older"])));
        let is_valid = |texts| Signed::History(&stage).is_in(&signed, &keys(texts));
        assert!(is_valid(&["new", "old"]));
        assert!(!is_valid(&["older"]) && !is_valid(&[]));
    }

    #[test]
    fn a_signature_holds_for_no_other_table_folder_or_manifest() {
        let keys = keys(&["key"]);
        let mut properties = BTreeMap::from([property("manifest.0", "ab")]);
        properties.extend(Signed::Sealed(&stage(), &properties).sign(&keys));
        let holds = |change: fn(&mut Table), properties: &BTreeMap<_, _>| {
            let mut stage = stage();
            change(&mut stage);
            Signed::Sealed(&stage, properties).is_in(properties, &keys)
        };

        assert!(holds(|it| it.created = "Wed Dec 30 09:31:04 IST 2026".into(), &properties));
        assert!(!holds(|it| it.created = "Wed Dec 30 04:01:05 UTC 2026".into(), &properties));
        assert!(!holds(|it| it.name = TableName::new("db", "u__sequel_delete_emulate"), &properties));
        assert!(!holds(|it| it.storage.location = Location::parse("hdfs://nn/w/other"), &properties));
        assert!(!holds(|it| it.storage.location = Location::parse("s3a://b/w/work"), &properties));
        properties.extend([property("manifest.1", "cd")]);
        assert!(!holds(|_| {}, &properties));
    }
}
