//! Takes over, of the statements that Spark would get, those that a table's history must know of.

pub(super) mod command;
pub(super) mod ddl;
mod lookup;
pub(super) mod write;
