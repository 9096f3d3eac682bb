//! Takes over the statements that Spark could run, but that a table's history must know of.

pub(super) mod command;
pub(super) mod ddl;
mod lookup;
pub(super) mod write;
