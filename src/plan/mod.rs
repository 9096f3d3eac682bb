//! A statement and a table's description become the SQL of each step. Nothing here does I/O.

mod assign;
mod changes;
mod checksum;
mod convert;
mod effects;
mod files;
mod folders;
mod partition;
mod route;
mod source;
pub mod spelling;
pub mod stage;

pub use changes::{Changes, Environment};
pub use checksum::{Measure, Tallies, Tally};
pub use convert::explain_conversion;
pub use effects::{Counts, Effects};
pub use files::{Files, Packing, Tasks};
pub use folders::Folders;
pub use partition::{NULL_PARTITION, Partition};
pub use route::{Route, keeps_every_value, route};
pub use source::SourceCopy;

use crate::sql::Rejection;

/// A row of a result, each value as text.
pub type Row = Vec<Option<String>>;

fn unreadable() -> Rejection {
    Rejection::new("XX000", "Spark answered one of the proxy's queries in a form that it cannot read.")
}

fn number<T: std::str::FromStr>(cell: &Option<String>) -> Result<T, Rejection> {
    cell.as_deref().unwrap_or("0").parse().map_err(|_| unreadable())
}
