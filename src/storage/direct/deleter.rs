//! Deletes folders at once, and leaves to Spark those that the proxy cannot delete itself.

use std::sync::Arc;

use async_trait::async_trait;

use super::files::Files;
use crate::spark::Error;
use crate::storage::{Caller, Deleter, HelperTable, Storage};
use crate::table::{Location, TableName};

pub struct DirectDeleter {
    files: Arc<Files>,
    spark: Arc<dyn Storage>,
    helper: HelperTable,
    /// Opened for the first folder that is left to Spark.
    through_spark: Option<Box<dyn Deleter>>,
}

impl DirectDeleter {
    pub fn new(files: Arc<Files>, spark: Arc<dyn Storage>, helper: HelperTable) -> Self {
        Self { files, spark, helper, through_spark: None }
    }

    async fn through_spark(&mut self, caller: &dyn Caller) -> Result<&mut Box<dyn Deleter>, Error> {
        let deleter = match self.through_spark.take() {
            Some(deleter) => deleter,
            None => self.spark.open_deleter(self.helper.clone(), caller).await?,
        };
        Ok(self.through_spark.insert(deleter))
    }
}

#[async_trait]
impl Deleter for DirectDeleter {
    fn helper_table(&self) -> Option<&TableName> {
        self.through_spark.as_ref()?.helper_table()
    }

    async fn delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        let mut left = Vec::new();
        for folder in folders {
            let owned = folder.clone();
            if !self.files.try_change(caller, |files| async move { files.delete(&owned).await }).await? {
                left.push(folder.clone());
            }
        }
        match &left[..] {
            [] => Ok(()),
            left => self.through_spark(caller).await?.delete(left, caller).await,
        }
    }

    /// This tests the metastore's rights, so the proxy's own are no use.
    async fn make_and_delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        self.through_spark(caller).await?.make_and_delete(folders, caller).await
    }
}
