//! The checks that make a commit safe: checksums of rows, and what its folders may hold.

pub mod altered;
mod checksum;
mod folders;
pub mod indexes;
pub mod partition_names;
mod surroundings;

pub use checksum::{Measure, Tallies, Tally};
pub(super) use checksum::{can_hash, row_hash};
pub use folders::{Folders, same_format};
pub use surroundings::{OWN_STAGING, Surroundings, has_files};
