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
}

impl<'a> Sweep<'a> {
    pub async fn create(locked: LockedTable<'a>, cx: Context<'_>) -> Result<Self, Error> {
        cx.uncancellable().run(&sql::create_sweep(locked.name, &stored::open(cx.id, locked.name))).await?;
        Ok(Self { locked, adopted: 0 })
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
}

impl LockedTable<'_> {
    /// For good, past the trash.
    pub async fn delete_folders(self, folders: &[Location], cx: Context<'_>) -> Result<(), Failure> {
        // A metastore that may not delete the folders must fail to adopt them, or the sweep could never be dropped.
        let proofs = folders.iter().filter_map(|folder| Some(probe_folder(&folder.parent()?, cx)));
        let mut all: Vec<_> = proofs.collect();
        all.dedup();
        all.extend_from_slice(folders);
        let mut sweep = Sweep::create(self, cx).await?;
        let adopted = sweep.adopt(&all, cx).await;
        sweep.drop_with_folders(cx).await?;
        Ok(adopted?)
    }
}

/// A hidden folder in `parent` that does not exist, so that making it shows who may write there.
pub fn probe_folder(parent: &Location, cx: Context<'_>) -> Location {
    parent.join(&format!(".spark-dml-proxy_{}", cx.id))
}
