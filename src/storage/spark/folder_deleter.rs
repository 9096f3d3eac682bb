//! SQL deletes a folder only with a managed table. So the *folder deleter* is a managed table that takes each folder
//! as a partition, and is then dropped.

use async_trait::async_trait;

use crate::plan::{directories, side_tables};
use crate::spark::Error;
use crate::storage::{Caller, Deleter, HelperTable};
use crate::table::{Location, TableName};

const FOLDERS_PER_STATEMENT: usize = 500;

pub(super) struct FolderDeleter {
    name: TableName,
    partitions: usize,
    /// A folder in which the metastore has been seen to write.
    writable: Option<Location>,
}

impl FolderDeleter {
    pub async fn create(
        HelperTable { name, properties }: HelperTable,
        writable: Option<Location>,
        caller: &dyn Caller,
    ) -> Result<Self, Error> {
        caller.run(&side_tables::create_folder_deleter(&name, &properties)).await?;
        Ok(Self { name, partitions: 0, writable })
    }
}

#[async_trait]
impl Deleter for FolderDeleter {
    fn helper_table(&self) -> Option<&TableName> {
        Some(&self.name)
    }

    /// A metastore that may not delete `folders` must fail here, or the folder deleter could never be dropped. So the
    /// metastore first has to make a test folder beside them.
    async fn delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        let parents =
            folders.iter().filter_map(Location::parent).filter(|it| Some(it) != self.writable.as_ref());
        let mut all = Vec::from_iter(parents.map(|parent| directories::test_folder(&parent, caller.id())));
        all.dedup();
        all.extend_from_slice(folders);
        self.make_and_delete(&all, caller).await
    }

    async fn make_and_delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        for batch in folders.chunks(FOLDERS_PER_STATEMENT) {
            let statement = side_tables::add_folders(&self.name, self.partitions, batch);
            self.partitions += batch.len();
            caller.run(&statement).await?;
        }
        Ok(())
    }
}
