//! CHECK ERASED: what a file's path says of it, and the queries that count the matching rows of each file.

mod count;
mod places;

pub use self::count::{Condition, FileCount, Provenance, Witnesses, with_strict_reader};
pub use self::places::{RowPlace, has_no_rows, is_skipped_by_readers, partition_in_path};
