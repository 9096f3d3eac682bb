//! Finds a partition that is registered under another spelling of its values than Spark's, as `month=02` is.

use super::Context;
use super::settings::ClientSettings;
use crate::spark::{Error, Reason, catalog};
use crate::table::{Partition, Storage, Table};

/// With this on, a partition's values are looked up as they are written, and not as their type spells them.
const KEEP_SPELLING: &str = "spark.sql.legacy.skipTypeValidationOnAlterPartition";

/// The names of all the table's partitions. Empty if there are more than a result can hold.
pub(super) async fn names(table: &Table, cx: Context<'_>) -> Result<Vec<String>, Error> {
    match catalog::partition_names(&cx, &table.name).await {
        Err(error) if error.is(Reason::TooLong) => Ok(Vec::new()),
        all => all,
    }
}

/// Describes `spellings` in turn, up to the first for which `is_last` holds.
pub(super) async fn as_spelt(
    table: &Table,
    spellings: Vec<Partition>,
    is_last: impl Fn(&Storage) -> bool,
    settings: &ClientSettings,
    cx: Context<'_>,
) -> Result<Vec<Storage>, Error> {
    if spellings.is_empty() {
        return Ok(Vec::new());
    }
    let described = async {
        let mut found = Vec::new();
        for spelling in &spellings {
            found.extend(catalog::partition(&cx, &table.name, &spelling.clause(table)).await?);
            if found.last().is_some_and(&is_last) {
                break;
            }
        }
        Ok(found)
    };
    settings.while_changed(&[(KEEP_SPELLING, "true")], described, cx).await
}
