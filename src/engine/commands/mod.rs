//! The statements that the proxy answers itself and that are no rewrites. Each has an arm in [`super::route`].

pub mod ddl;
pub mod describe_history;
pub mod explain;
pub mod optimize;
mod transaction;
pub mod vacuum;

use super::Context;
use crate::error::{Failure, Rejection};
use crate::spark::catalog;
use crate::table::{Relation, Table, TableName};

/// As it is now that a hold keeps it so.
async fn describe(name: &TableName, cx: Context<'_>) -> Result<Table, Failure> {
    match catalog::relation_in_full(&cx, &name.sql()).await? {
        Relation::Table(table) => Ok(*table),
        _ => Err(Rejection::unsupported(format!("{name} is no longer a plain table.")).into()),
    }
}
