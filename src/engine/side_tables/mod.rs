//! Finds, marks and drops the tables that the proxy keeps beside a target.

mod find;
mod locked_table;
pub mod outcome;
pub mod trust;

pub use self::find::{find, list, locate, mark, marks, pattern, still_own};
pub use self::locked_table::LockedTable;
