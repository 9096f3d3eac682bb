//! Kyuubi's settings that change how a result comes back. A Thrift server of Spark's own ignores them.

use super::Error;
use super::reason::UNUSABLE_RESULT;
use crate::error::SqlState;

pub(super) const RESULT_FORMAT: &str = "kyuubi.operation.result.format";
pub(super) const MAX_ROWS: &str = "kyuubi.operation.result.max.rows";
pub(super) const INCREMENTAL_COLLECT: [&str; 2] =
    ["kyuubi.engine.spark.operation.incremental.collect", "kyuubi.operation.incremental.collect"];

pub(super) fn cut_off(limit: usize) -> Error {
    unusable(&format!("may have been cut off after {limit} rows. Send `SET {MAX_ROWS}=0` first"))
}

pub(super) fn not_thrift() -> Error {
    unusable(&format!("came in Arrow's format. Send `SET {RESULT_FORMAT}=thrift` first"))
}

fn unusable(why: &str) -> Error {
    let message = format!("[{UNUSABLE_RESULT}] The answer to one of the proxy's queries {why}");
    Error::refused(Some(SqlState::Unsupported.as_str()), &message)
}
