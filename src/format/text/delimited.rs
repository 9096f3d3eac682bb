//! The separators of Hive's delimited text, as `LazySimpleSerDe` reads it.

use crate::table::Table;

/// Hive's separators for the levels of nesting after the three that a table can choose.
const DEEPER_SEPARATORS: &str =
    "\x04\x05\x06\x07\x08\x0B\x0E\x0F\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1A\x1C\x1D\x1E\x1F";

pub struct Delimiters {
    pub delimiter: char,
    /// For each level of nesting inside a field.
    pub separators: Vec<char>,
    pub escape: Option<char>,
    pub null: String,
    /// The last column takes all surplus fields.
    pub has_open_end: bool,
}

impl Delimiters {
    pub(super) fn of(table: &Table) -> Option<Self> {
        let setting = |key| table.settings(key).last();
        // Hive takes a number for the code of a byte.
        let byte =
            |text: &str| text.parse::<i8>().map_or(text.chars().next(), |code| Some((code as u8).into()));
        // The misspelling is Hive 2's.
        let items = byte(setting("colelction.delim").or(setting("collection.delim")).unwrap_or("2"))?;
        let keys = byte(setting("mapkey.delim").unwrap_or("3"))?;
        Some(Self {
            delimiter: byte(setting("field.delim").or(setting("serialization.format")).unwrap_or("1"))?,
            separators: [items, keys].into_iter().chain(DEEPER_SEPARATORS.chars()).collect(),
            escape: setting("escape.delim").map(|text| byte(text).unwrap_or('\\')),
            null: setting("serialization.null.format").unwrap_or("\\N").into(),
            has_open_end: setting("serialization.last.column.takes.rest")
                .is_some_and(|value| value.eq_ignore_ascii_case("true")),
        })
    }
}
