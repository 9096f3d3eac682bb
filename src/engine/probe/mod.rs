//! The Probe step: what a statement would change, and in which files. It writes nothing but copies of its sources.

mod analyse;
mod rows;
mod scan;
mod scratch_table;
pub mod touched_files;

pub use self::analyse::now;
pub use self::rows::{Probed, check_scope, failed_on_files, find_rows, prepare};
pub use self::scratch_table::ScratchTable;
