//! Moves files with `LOAD DATA`, which moves them into the folder of a table. So the *load target* is an external table
//! that is pointed at each destination in turn. Once recovery has dropped the load target, a late `LOAD` finds no
//! table.

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::Shared;

use super::folder_deleter::FolderDeleter;
use crate::plan::{moves, side_tables};
use crate::spark::{self, Bounds, Error, Reason, query};
use crate::storage::{Caller, Deadline, Deleter, HelperTable, Meanwhile, Move, Mover};
use crate::table::{Location, TableName};

struct LoadTarget {
    name: TableName,
    /// The folder that the table is known to point at.
    folder: Option<Location>,
}

impl LoadTarget {
    async fn create(
        HelperTable { name, properties }: HelperTable,
        first_folder: &Location,
        work_root: &Location,
        caller: &dyn Caller,
    ) -> Result<Self, Error> {
        let folder =
            match caller.run(&side_tables::create_load_target(&name, first_folder, &properties)).await {
                // Only this committer uses the name, so the reply to an earlier CREATE was lost.
                Err(error) if error.is(Reason::TableExists) => None,
                // The metastore makes a missing folder, and may lack the right to do so inside the private work folder.
                Err(error) if error.is_refusal() => {
                    caller.run(&side_tables::create_load_target(&name, work_root, &properties)).await?;
                    Some(work_root.clone())
                }
                created => created.map(|_| Some(first_folder.clone()))?,
            };
        Ok(Self { name, folder })
    }

    fn points_at(&self, folder: &Location) -> bool {
        self.folder.as_ref() == Some(folder)
    }

    async fn point_at(&mut self, folder: &Location, caller: &dyn Caller) -> Result<(), Error> {
        if !self.points_at(folder) {
            self.folder = None;
            caller.run(&moves::point(&self.name, folder)).await?;
            self.folder = Some(folder.clone());
        }
        Ok(())
    }
}

pub(super) struct LoadMover {
    target: LoadTarget,
    /// Two load targets take turns, so that one can stay where the old files go.
    second: Option<LoadTarget>,
    first_folder: Location,
    work_root: Location,
    /// The metastore could make a folder inside the private work folder, so it has the rights of Spark's user.
    can_metastore_delete: bool,
}

impl LoadMover {
    pub async fn open(
        helper: HelperTable,
        first_folder: &Location,
        work_root: &Location,
        caller: &dyn Caller,
    ) -> Result<Self, Error> {
        let target = LoadTarget::create(helper, first_folder, work_root, caller).await?;
        Ok(Self {
            can_metastore_delete: target.points_at(first_folder),
            target,
            second: None,
            first_folder: first_folder.clone(),
            work_root: work_root.clone(),
        })
    }

    async fn load(
        &mut self,
        Move { from, names, to, is_name_taken }: Move<'_>,
        deadline: Shared<Deadline<'_>>,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let target = self.target_for(to);
        // On a local disk, Hadoop's rename would replace the file that has the name.
        let load = if is_name_taken && to.is_local() { moves::copy } else { moves::load };
        let moved = async {
            target.point_at(to, caller).await?;
            let bounds = Bounds { deadline: Some(deadline.await?), ..Bounds::default() };
            caller.run_within(&load(&target.name, from, names), bounds).await
        };
        match moved.await.map_err(lost_if_stopped) {
            Err(error) if error.is(Reason::NothingToLoad) => Ok(false),
            Err(error) if error.is_not_found() => Err(Error::Overtaken),
            moved => moved.map(|_| true),
        }
    }

    fn target_for(&mut self, folder: &Location) -> &mut LoadTarget {
        if let Some(second) = self.second.as_mut().filter(|_| !self.target.points_at(folder)) {
            std::mem::swap(&mut self.target, second);
        }
        &mut self.target
    }
}

#[async_trait]
impl Mover for LoadMover {
    async fn rehearse(&mut self, sources: &[&Location], caller: &dyn Caller) -> Result<(), Error> {
        self.target.point_at(&self.first_folder, caller).await?;
        for source in sources {
            query::run_idle_load(caller, &moves::load_nothing(&self.target.name, source, caller.id()))
                .await?;
        }
        Ok(())
    }

    async fn move_files(
        &mut self,
        moves: &[Move<'_>],
        deadline: Deadline<'_>,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let deadline = deadline.shared();
        let mut has_found_all = true;
        for files in moves {
            has_found_all &= self.load(*files, deadline.clone(), caller).await?;
        }
        Ok(has_found_all)
    }

    /// If Spark refuses the `ALTER`, the next move tries again. Any other error is returned, because an `ALTER` that
    /// has not answered could land after a later `ALTER`.
    async fn prepare_for(
        &mut self,
        folder: &Location,
        meanwhile: Meanwhile<'_>,
        caller: &dyn Caller,
    ) -> Result<(), Error> {
        let target = self.target_for(folder);
        target.folder = None;
        match spark::run_during(caller, &moves::point(&target.name, folder), meanwhile).await.0 {
            Ok(_) => target.folder = Some(folder.clone()),
            Err(error) if error.is_refusal() => {}
            Err(error) => return Err(lost_if_stopped(error)),
        }
        Ok(())
    }

    async fn add_helper(&mut self, helper: HelperTable, caller: &dyn Caller) -> Result<(), Error> {
        self.second = Some(LoadTarget::create(helper, &self.first_folder, &self.work_root, caller).await?);
        Ok(())
    }

    /// If Spark refuses to create the deleter, the clean-up tries again.
    async fn prepare_deleter(
        &self,
        helper: HelperTable,
        caller: &dyn Caller,
    ) -> Result<Option<Box<dyn Deleter>>, Error> {
        if !self.can_metastore_delete {
            return Ok(None);
        }
        match FolderDeleter::create(helper, self.work_root.parent(), caller).await {
            Err(error) if error.is_refusal() => Ok(None),
            created => Ok(Some(Box::new(created?))),
        }
    }
}

/// No cancel or timeout stops a `LOAD`. Only dropping the load target does, which is recovery's first step.
fn lost_if_stopped(error: Error) -> Error {
    match error {
        Error::Stopped => Error::Lost("a move did not answer in time".into()),
        other => other,
    }
}
