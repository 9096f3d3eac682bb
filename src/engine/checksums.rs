//! Takes the counts and checksums of rows.

use super::Context;
use crate::error::Failure;
use crate::plan::{Measure, Tallies, Tasks};
use crate::spark::Session;
use crate::table::Table;

/// Tallies all `sides` in one statement.
pub(super) async fn measure<const N: usize>(
    table: &Table,
    sides: [Measure; N],
    tasks: Tasks,
    cx: Context<'_>,
) -> Result<[Tallies; N], Failure> {
    Ok(Measure::read(&cx.run(&Measure::query(table, &sides, tasks)).await?)?)
}
