//! The first and last bytes of a file, which is where a format says how the file was written.

use crate::table::{FileStatus, Location};
use crate::telemetry::Volume;

/// The most files, and the most bytes in them, that are sampled at once.
pub const MAX_FILES: u64 = 32;
const MAX_BYTES: u64 = 1 << 30;
pub const MAX_FOOTER: u64 = 2 << 20;
/// For a sample of one file at a time.
pub const LONG_FOOTER: u64 = 16 << 20;

/// A text file's has its first three bytes. Any other's has its header or its footer.
#[derive(Clone, Debug)]
pub struct Sample {
    pub file: Location,
    pub status: FileStatus,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

/// How many of these files are sampled at once: all, or just one.
pub fn size(Volume { files, bytes }: Volume) -> u64 {
    if files <= MAX_FILES && bytes <= MAX_BYTES { files } else { 1 }
}
