//! Finds out before the seal that a quota on one of the table's folders has no room for a commit.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use super::client::{Hdfs, path};
use crate::storage::direct::file_system::try_all;
use crate::storage::{Area, Growth};
use crate::table::Location;

/// A quota above the table's folder counts the stage already, unless the work root lies elsewhere.
pub async fn check(hdfs: &Hdfs, area: &Area, growth: Vec<Growth>) -> io::Result<()> {
    let mut sums = BTreeMap::<_, (i64, i64)>::new();
    for Growth { folder, files, bytes } in growth {
        for above in area.up_to_table(&folder) {
            let sum = sums.entry(above).or_default();
            *sum = (sum.0.saturating_add(files), sum.1.saturating_add(bytes));
        }
    }
    sums.retain(|_, (files, bytes)| *files > 0 || *bytes > 0);
    let checks = Vec::from_iter(sums.iter().map(|(folder, sum)| check_folder(hdfs, folder, sum.0, sum.1)));
    try_all(checks).await.map(drop)
}

/// If HDFS gives no summary, a full quota shows in the commit, which is then taken back.
async fn check_folder(hdfs: &Hdfs, folder: &Location, files: i64, bytes: i64) -> io::Result<()> {
    let Ok(used) = hdfs.send(hdfs.client.get_content_summary(path(folder))).await else { return Ok(()) };
    let copies = used.space_consumed.checked_div(used.length).unwrap_or(1);
    // Without a quota, the limit is the largest number.
    let exceeds = |used: u64, more: i64, limit| {
        u64::try_from(more).is_ok_and(|more| more > 0 && used.saturating_add(more) > limit)
    };
    if exceeds(used.file_count.saturating_add(used.directory_count), files, used.quota)
        || exceeds(used.space_consumed, bytes.saturating_mul(copies as i64), used.space_quota)
    {
        return Err(io::Error::new(ErrorKind::QuotaExceeded, format!("the quota of {folder} is too small")));
    }
    Ok(())
}
