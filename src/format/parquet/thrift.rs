//! Thrift's compact protocol, read without a schema. The `parquet` crate turns down footers that Spark reads, such as
//! Dremio's, and leaves out what a footer says of encryption.

use crate::format::bytes::{signed_varint, take, varint, with_length};

/// A footer nests 8 deep.
const MAX_DEPTH: usize = 16;
const LONG_LIST: u8 = 0x0F;

pub(super) enum Value<'b> {
    Number(i64),
    Bytes(&'b [u8]),
    List(Vec<Self>),
    Struct(Vec<(i64, Self)>),
}

impl<'b> Value<'b> {
    /// Takes a struct off the front of `bytes`.
    pub fn read(bytes: &mut &'b [u8]) -> Option<Self> {
        Self::read_struct(bytes, 0)
    }

    fn read_struct(bytes: &mut &'b [u8], depth: usize) -> Option<Self> {
        let mut fields = Vec::new();
        let mut id = 0_i64;
        loop {
            let header = *bytes.split_off_first()?;
            id = match header >> 4 {
                _ if header == 0 => return Some(Self::Struct(fields)),
                0 => signed_varint(bytes)?,
                step => id.checked_add(step.into())?,
            };
            let value = match header & 0x0F {
                // A field's header holds a boolean itself.
                kind @ (1 | 2) => Self::Number((kind == 1).into()),
                kind => Self::read_kind(kind, bytes, depth)?,
            };
            fields.push((id, value));
        }
    }

    fn read_kind(kind: u8, bytes: &mut &'b [u8], depth: usize) -> Option<Self> {
        match kind {
            _ if depth == MAX_DEPTH => None,
            1..=3 => Some(Self::Number((*bytes.split_off_first()?).into())),
            4..=6 => signed_varint(bytes).map(Self::Number),
            7 => take(bytes, 8).map(Self::Bytes),
            8 => with_length(bytes).map(Self::Bytes),
            9 | 10 => {
                let header = *bytes.split_off_first()?;
                let length = if header >> 4 == LONG_LIST { varint(bytes)? } else { (header >> 4).into() };
                let items = (0..length).map(|_| Self::read_kind(header & 0x0F, bytes, depth + 1));
                items.collect::<Option<_>>().map(Self::List)
            }
            12 => Self::read_struct(bytes, depth + 1),
            _ => None,
        }
    }

    pub fn field(&self, id: i64) -> Option<&Self> {
        let Self::Struct(fields) = self else { return None };
        fields.iter().find(|(its, _)| *its == id).map(|(_, value)| value)
    }

    /// Empty unless that field is a list.
    pub fn list(&self, id: i64) -> &[Self] {
        if let Some(Self::List(items)) = self.field(id) { items } else { &[] }
    }

    pub fn number(&self) -> Option<i64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<String> {
        if let Self::Bytes(bytes) = self { Some(String::from_utf8_lossy(bytes).into()) } else { None }
    }
}

/// The numbers that Parquet's format gives to fields.
pub(super) mod field {
    pub const SCHEMA: i64 = 2;
    pub const CHILDREN: i64 = 5;
    pub const ROW_GROUPS: i64 = 4;
    pub const KEY_VALUES: i64 = 5;
    pub const CREATED_BY: i64 = 6;
    pub const ENCRYPTION_ALGORITHM: i64 = 8;
    pub const SIGNING_KEY: i64 = 9;
    pub const GROUP_CHUNKS: i64 = 1;
    pub const GROUP_ROWS: i64 = 3;
    pub const CHUNK_METADATA: i64 = 3;
    pub const CHUNK_ENCRYPTION: i64 = 8;
    pub const METADATA_CODEC: i64 = 4;
    pub const WITH_COLUMN_KEY: i64 = 2;
    pub const COLUMN_KEY_PATH: i64 = 1;
    /// Of a column's key, and of an encrypted footer's.
    pub const KEY_METADATA: i64 = 2;
    pub const KEY: i64 = 1;
    pub const VALUE: i64 = 2;
    pub const PAGES: i64 = 1;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn neither_a_claimed_length_nor_deep_nesting_is_followed() {
        assert!(Value::read(&mut &b"\x19\xF3\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F\0"[..]).is_none());
        assert!(Value::read(&mut &[0x1C; 100_000][..]).is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_bytes_cause_a_panic(bytes: Vec<u8>) {
            Value::read(&mut &bytes[..]);
        }
    }
}
