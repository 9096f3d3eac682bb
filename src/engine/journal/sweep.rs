//! Makes and deletes folders, which SQL can do only through the partitions of a managed table.

use super::{LockedTable, stored};
use crate::engine::Context;
use crate::error::Failure;
use crate::plan::side_tables as sql;
use crate::spark::{Error, Session};
use crate::table::{Location, SideTable};

const FOLDERS_PER_STATEMENT: usize = 500;

/// The sweep table. If it is not dropped, recovery drops it, so it may adopt only what nobody will need.
#[must_use = "its folders are deleted only when it is dropped"]
pub struct Sweep<'a> {
    locked: LockedTable<'a>,
    adopted: usize,
    /// A folder in which the metastore has been seen to write.
    proven: Option<Location>,
}

impl<'a> Sweep<'a> {
    pub async fn create(locked: LockedTable<'a>, cx: Context<'_>) -> Result<Self, Error> {
        cx.uncancellable().run(&sql::create_sweep(locked.name, &stored::open(cx.id, locked.name))).await?;
        Ok(Self { locked, adopted: 0, proven: None })
    }

    /// Does ahead of time what deleting `folder` will need. A refusal is left for then.
    pub async fn prepare(
        locked: LockedTable<'a>,
        folder: &Location,
        cx: Context<'_>,
    ) -> Result<Option<Self>, Error> {
        let mut sweep = match Self::create(locked, cx).await {
            Err(error) if error.is_refusal() => return Ok(None),
            created => created?,
        };
        let parent = folder.parent().unwrap_or_default();
        match sweep.adopt(&[probe_folder(&parent, cx)], cx).await {
            Ok(()) => sweep.proven = Some(parent),
            Err(error) if error.is_refusal() => {}
            Err(error) => return Err(error),
        }
        Ok(Some(sweep))
    }

    /// Fails if one of `folders` is missing and cannot be made.
    pub async fn adopt(&mut self, folders: &[Location], cx: Context<'_>) -> Result<(), Error> {
        for batch in folders.chunks(FOLDERS_PER_STATEMENT) {
            let statement = sql::adopt(self.locked.name, self.adopted, batch);
            self.adopted += batch.len();
            cx.uncancellable().run(&statement).await?;
        }
        Ok(())
    }

    pub async fn drop_with_folders(self, cx: Context<'_>) -> Result<(), Failure> {
        self.locked.drop_tables(&[self.locked.name.side_table(SideTable::Sweep)], cx).await
    }

    /// Deletes `folders` for good, past the trash.
    pub(super) async fn delete(mut self, folders: &[Location], cx: Context<'_>) -> Result<(), Failure> {
        // A metastore that may not delete the folders must fail to adopt them, or the sweep could never be dropped.
        let parents =
            folders.iter().filter_map(Location::parent).filter(|it| Some(it) != self.proven.as_ref());
        let mut all: Vec<_> = parents.map(|parent| probe_folder(&parent, cx)).collect();
        all.dedup();
        all.extend_from_slice(folders);
        let adopted = self.adopt(&all, cx).await;
        self.drop_with_folders(cx).await?;
        Ok(adopted?)
    }
}

impl LockedTable<'_> {
    pub async fn delete_folders(self, folders: &[Location], cx: Context<'_>) -> Result<(), Failure> {
        Sweep::create(self, cx).await?.delete(folders, cx).await
    }
}

/// A hidden folder in `parent` that does not exist, so that making it shows who may write there.
pub fn probe_folder(parent: &Location, cx: Context<'_>) -> Location {
    parent.join(&format!(".spark-dml-proxy_{}", cx.id))
}
