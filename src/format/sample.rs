//! The first and last bytes of a file, which is where a format says how the file was written.

use ring::digest::{SHA256, digest};

use super::orc::Tail;
use super::parquet::{Encrypted, Footer};
use super::{FileFormat, avro};
use crate::table::{FileStatus, Location};
use crate::telemetry::Volume;

/// The most files, and the most bytes in them, that are sampled at once.
pub const MAX_FILES: u64 = 32;
const MAX_BYTES: u64 = 1 << 30;
/// The same for Parquet footers that are read by range, to count rows.
pub const MAX_FILES_BY_RANGE: u64 = 256;
pub const MAX_FOOTER: u64 = 2 << 20;
/// For a sample of one file at a time.
pub const LONG_FOOTER: u64 = 16 << 20;

/// Parquet's page indexes lie before an encrypted footer, and show which columns are encrypted.
pub const PAGE_INDEXES: u64 = 256 << 10;
pub const MAX_HEADER: u64 = 512 << 10;
pub const HADOOP_HEADER: u64 = 4 << 10;
pub const ORC_TAIL: u64 = 64 << 10;
/// ORC's postscript, and the byte that gives its length.
pub const LEAST_TAIL: u64 = 256;

/// A text file's has its first three bytes. Any other's has its header or its footer.
#[derive(Clone, Debug)]
pub struct Sample {
    pub file: Location,
    pub status: FileStatus,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

impl Sample {
    /// Equal for files that agree in all that is read from their samples, but for their codecs and numbers of rows. A
    /// file that is encrypted, or cannot be read, has a signature of its own.
    pub fn signature(&self, format: FileFormat) -> String {
        let read = match format {
            FileFormat::Parquet => Footer::read(&self.tail)
                .filter(|_| Encrypted::of(&self.tail).is_none())
                .map(|footer| footer.signature()),
            FileFormat::Orc => {
                Tail::read(&self.tail).filter(|it| it.footer.is_some()).map(|it| format!("{it:?}"))
            }
            FileFormat::Container | FileFormat::Text => {
                avro::Header::read(&self.head).map(|it| format!("{it:?}"))
            }
        };
        hex::encode(digest(&SHA256, read.as_deref().unwrap_or(self.file.path()).as_bytes()))
    }
}

/// How much of a container's start holds its header. An Avro header has the whole schema in it.
pub fn head_length(magic: &[u8]) -> u64 {
    if magic == b"Obj" { MAX_HEADER } else { HADOOP_HEADER }
}

/// How much of a file's end holds its footer, by its `last` eight bytes.
pub fn tail_length(last: &[u8]) -> u64 {
    let footer = |length: [u8; 4]| u64::from(u32::from_le_bytes(length)) + 8;
    match *last {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => footer([a, b, c, d]),
        [a, b, c, d, b'P', b'A', b'R', b'E'] => footer([a, b, c, d]) + PAGE_INDEXES,
        [.., b'O', b'R', b'C', _] => ORC_TAIL,
        _ => LEAST_TAIL,
    }
}

/// How many of these files are sampled at once: all, or just one.
pub fn size(Volume { files, bytes }: Volume) -> u64 {
    if files <= MAX_FILES && bytes <= MAX_BYTES { files } else { 1 }
}
