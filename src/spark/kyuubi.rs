//! Kyuubi's settings that change how a result comes back. A Thrift server of Spark's own ignores them.

use super::reason::UNUSABLE_RESULT;
use super::{Error, Rows, Settings};
use crate::error::SqlState;

pub(super) const RESULT_FORMAT: &str = "kyuubi.operation.result.format";
pub(super) const MAX_ROWS: &str = "kyuubi.operation.result.max.rows";
pub(super) const INCREMENTAL_COLLECT: [&str; 2] =
    ["kyuubi.engine.spark.operation.incremental.collect", "kyuubi.operation.incremental.collect"];

/// The session's value, or else the server's, which Kyuubi passes to Spark under a prefix.
pub(super) fn setting<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.get(key).or_else(|| settings.get(&format!("spark.{key}")))
}

/// After how many rows a result is cut off without a word. `listing` is the result of `SET`.
pub(super) fn row_limit(listing: &Rows) -> Option<usize> {
    let settings = Settings::read(listing);
    // The listing is sorted, and a whole one goes on past both keys to `spark.master`.
    let is_cut = settings.iter().last().is_some_and(|(key, _)| key < "spark.l");
    match setting(&settings, MAX_ROWS) {
        Some(limit) => limit.trim().parse().ok().filter(|limit| *limit > 0),
        None => is_cut.then_some(listing.len()),
    }
}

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
