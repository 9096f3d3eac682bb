//! The header of a SequenceFile or an RCFile.

use super::bytes::take;

const COLUMN_COUNT: &str = "hive.io.rcfile.column.number";

pub struct Header {
    /// The codec's Java class.
    pub codec: Option<String>,
    pub is_compressed_by_block: bool,
    /// The number of columns of an RCFile.
    pub columns: Option<usize>,
    pub keys: RecordKeys,
}

/// Each record of a SequenceFile has a key and a value. Hive writes an empty key, and reads only the value.
#[derive(Clone, Copy)]
pub enum RecordKeys {
    Empty,
    /// They are compressed in blocks, so the start of the file does not show whether they are empty.
    Unknown,
    Present,
}

impl Header {
    /// `head` is the start of a file.
    pub fn read(mut head: &[u8]) -> Option<Self> {
        let bytes = &mut head;
        let flag = |bytes: &mut &[u8]| bytes.split_off_first().map(|byte| *byte != 0);
        let key_class = match take(bytes, 4)? {
            b"RCF\x01" => None,
            b"SEQ\x06" => text(bytes).zip(text(bytes)).map(|(key, _)| Some(key))?,
            _ => return None,
        };
        let is_compressed = flag(bytes)?;
        let is_compressed_by_block = key_class.is_some() && flag(bytes)?;
        let codec = if is_compressed { Some(text(bytes)?) } else { None };
        let mut columns = None;
        for _ in 0..integer(bytes)? {
            let key = text(bytes)?;
            let value = text(bytes)?;
            columns = columns.or(value.parse().ok().filter(|_| key == COLUMN_COUNT));
        }
        let keys = match key_class.as_deref() {
            _ if columns.is_some() => RecordKeys::Empty,
            None | Some("org.apache.hadoop.io.NullWritable") => RecordKeys::Empty,
            Some("org.apache.hadoop.io.BytesWritable") => match first_key_length(bytes) {
                _ if is_compressed_by_block => RecordKeys::Unknown,
                // An empty key is just the four bytes of its own length.
                None | Some(..=4) => RecordKeys::Empty,
                Some(_) => RecordKeys::Present,
            },
            Some(_) => RecordKeys::Present,
        };
        Some(Self { codec, is_compressed_by_block, columns, keys })
    }
}

/// After the header's marker come a record's length and its key's.
fn first_key_length(bytes: &mut &[u8]) -> Option<u32> {
    take(bytes, 16 + 4).and_then(|_| integer(bytes))
}

fn integer(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(take(bytes, 4)?.try_into().ok()?))
}

/// Hadoop's `Text`. Its length is one byte below 128, or else a byte that says how many bytes the length has.
fn text(bytes: &mut &[u8]) -> Option<String> {
    let length = match *bytes.split_off_first()? {
        short @ ..0x80 => short.into(),
        first @ 0x8C..0x90 => {
            take(bytes, (0x90 - first).into())?.iter().fold(0, |all, &byte| all << 8 | u64::from(byte))
        }
        _ => return None,
    };
    take(bytes, length).map(|text| String::from_utf8_lossy(text).into())
}
