//! Deletes the folders of proofs that a killed proxy has left.

use std::io;
use std::time::{Duration, SystemTime};

use super::FileSystem;
use super::file_system::{Entry, Wanted};
use crate::table::Location;

const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Looks beside `test_folder`, whose name ends in hexadecimal digits. A bucket's folders have no time, so a folder is
/// as old as its files.
pub async fn delete_abandoned(system: &dyn FileSystem, test_folder: &Location) -> io::Result<()> {
    let own = test_folder.name();
    let start = own.trim_end_matches(|c: char| c.is_ascii_hexdigit());
    let has = |name: &str| name.len() >= own.len() && name.starts_with(start);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let is_old = |(_, entry): &(String, Entry)| matches!(entry, Entry::File(it) if i128::from(it.modified) < now.saturating_sub(ABANDONED_AFTER).as_millis() as i128);
    let parent = test_folder.parent().unwrap_or_default();
    for (name, _) in system.children(&parent, Wanted { start, has: &has }).await? {
        let folder = parent.join(&name);
        if system.children(&folder, Wanted { start: "", has: &|_| true }).await?.iter().any(is_old) {
            system.delete(&folder).await?;
        }
    }
    Ok(())
}
