//! The new rows: the queries that work out what a statement makes of each row.

mod assign;
mod changes;
mod convert;
mod effects;
mod source;

pub use changes::{Changes, Environment, FileSet, rows_by_file};
pub use convert::explain_conversion;
pub(super) use convert::{abridged, named_struct};
pub use effects::{Counts, Effects, FileEffect};
pub use source::SourceCopy;
