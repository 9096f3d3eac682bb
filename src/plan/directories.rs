//! The statements that write into a bare folder, which are SQL's only way to set a mode, meet a quota or keep a list.

use crate::sql::quote;
use crate::table::Location;

/// Under these settings Hadoop shows `.crc` files on a local disk, and writes none.
/// A file system's client is made once, so the session must ask for one of its own.
pub const WITHOUT_CHECKSUMS: [(&str, &str); 2] =
    [("fs.file.impl.disable.cache", "true"), ("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")];

/// Makes `folder` anew, without rows, for Spark's user alone. Whatever it held is deleted.
pub fn make_private(folder: &Location) -> String {
    overwrite(folder, ("fs.permissions.umask-mode", "077"), "SELECT '' WHERE false")
}

/// Writes one byte into `folder`, in a block for which HDFS needs room for `bytes` under every quota.
pub fn reserve(folder: &Location, bytes: u64) -> String {
    const LEAST_BLOCK: u64 = 1 << 20;
    let block = bytes.max(1).div_ceil(LEAST_BLOCK).saturating_mul(LEAST_BLOCK);
    overwrite(folder, ("dfs.blocksize", &block.to_string()), "SELECT ''")
}

/// A file system's client reads its settings once, so the statement asks for a client of its own.
fn overwrite(folder: &Location, setting: (&str, &str), query: &str) -> String {
    let own_client = format!("fs.{}.impl.disable.cache", folder.scheme());
    let own_client = folder.has_real_folders().then_some((own_client.as_str(), "true"));
    let options =
        [("compression", "none"), ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "false"), setting]
            .into_iter()
            .chain(own_client);
    format!(
        "INSERT OVERWRITE DIRECTORY {} USING text OPTIONS ({}) {query}",
        quote::string(&folder.to_string()),
        quote::list(options.map(|(key, value)| format!("{} {}", quote::string(key), quote::string(value))))
    )
}

/// Makes `folder` anew, with `lines` in a text file.
pub fn write_lines(folder: &Location, lines: &[String]) -> String {
    let lines = quote::list(lines.iter().map(|line| quote::string(line)));
    let folder = quote::string(&folder.to_string());
    format!(
        "INSERT OVERWRITE DIRECTORY {folder} USING text OPTIONS ('compression' 'none') SELECT explode(array({lines}))"
    )
}

/// Makes `folder` anew, with a file of just these `bytes`. The last serves as its one line's end, so it must be ASCII.
pub fn write_bytes(folder: &Location, bytes: &[u8]) -> Option<String> {
    let (last, line) = bytes.split_last()?;
    let query = format!("SELECT CAST(X'{}' AS STRING)", hex::encode(line));
    Some(overwrite(folder, ("lineSep", &char::from(*last).to_string()), &query))
}

/// A hidden folder in `parent` that does not exist, so that making it shows who may write there.
pub fn test_folder(parent: &Location, id: &str) -> Location {
    parent.join(&format!(".spark-dml-proxy_{id}"))
}
