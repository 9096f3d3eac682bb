//! The external table through which files are moved.

use std::mem::swap;

use crate::engine::commit::CommitLease;
use crate::engine::journal::{LockedTable, WorkFolder};
use crate::engine::{Context, rights};
use crate::plan::{moves, side_tables};
use crate::spark::{Bounds, Error, Reason, Session};
use crate::table::{Location, TableName};

pub struct Door {
    name: TableName,
    /// Where it is known to point.
    folder: Option<Location>,
    /// Another such table, with its folder. The two take turns, so one can stay where the old files go.
    twin: Option<(TableName, Option<Location>)>,
}

impl Door {
    /// It starts where the first files will go.
    pub async fn create(
        name: TableName,
        locked: LockedTable<'_>,
        work: &WorkFolder,
        cx: Context<'_>,
    ) -> Result<Self, Error> {
        let (mark, cx) = (locked.mark(&name, cx.id), cx.uncancellable());
        let mut folder = work.old(0);
        match cx.run(&side_tables::create_door(&name, &folder, &mark)).await {
            // The metastore makes a missing folder, and may not be allowed to do so in the private one.
            Err(error) if error.is_refusal() && !error.is(Reason::TableExists) => {
                folder = work.root.clone();
                cx.run(&side_tables::create_door(&name, &folder, &mark)).await?;
            }
            // Only this committer has that name, so a reply was lost.
            Err(error) if error.is_refusal() => return Ok(Self { name, folder: None, twin: None }),
            created => drop(created?),
        }
        Ok(Self { name, folder: Some(folder), twin: None })
    }

    pub fn add_twin(&mut self, twin: Self) {
        self.twin = Some((twin.name, twin.folder));
    }

    pub fn points_at(&self, folder: &Location) -> bool {
        self.folder.as_ref() == Some(folder)
    }

    /// Before the seal: LOADs from `folders` and from `work` of a file that is not there, which meet every authorizer.
    pub async fn rehearse(
        &mut self,
        folders: &[&Location],
        work: &WorkFolder,
        cx: Context<'_>,
    ) -> Result<(), Error> {
        self.point_at(&work.old(0), cx).await?;
        for source in folders.iter().chain([&&work.root]) {
            rights::load_nothing(&self.name, source, cx).await?;
        }
        Ok(())
    }

    /// Returns whether Spark has found any of the files. Only a listing shows what has moved.
    pub(super) async fn carry(
        &mut self,
        from: &Location,
        names: &[&str],
        to: &Location,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<bool, Error> {
        self.choose_for(to);
        self.send(&moves::load(&self.name, from, names), to, lease, cx).await
    }

    /// For a file whose name is taken where it goes. On a local disk it also stays where it is.
    pub(super) async fn carry_beside_namesake(
        &mut self,
        from: &Location,
        name: &str,
        to: &Location,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<bool, Error> {
        match to.is_local() {
            true => self.send(&moves::copy(&self.name, from, name), to, lease, cx).await,
            false => self.carry(from, &[name], to, lease, cx).await,
        }
    }

    async fn send(
        &mut self,
        load: &str,
        to: &Location,
        lease: &mut CommitLease<'_>,
        cx: Context<'_>,
    ) -> Result<bool, Error> {
        let carried = async {
            self.point_at(to, cx).await?;
            let bounds = Bounds { deadline: Some(lease.next_deadline(cx).await?), ..Bounds::default() };
            cx.run_within(load, bounds).await
        };
        match carried.await.map_err(lost_if_stopped) {
            Err(error) if error.is(Reason::NothingToLoad) => Ok(false),
            Err(error) if error.is_not_found() => {
                Err(Error::Lost("a recovery has taken over the commit".into()))
            }
            carried => carried.map(|_| true),
        }
    }

    /// Turns to `folder` while `others` run. If Spark refuses, the next move tries it again. A turn that has not
    /// answered could land after a later one, so nothing may move through this door any more.
    pub(super) async fn turn_during<T>(
        &mut self,
        folder: Location,
        others: impl Future<Output = T>,
        cx: Context<'_>,
    ) -> Result<T, Error> {
        self.choose_for(&folder);
        self.folder = None;
        let (pointed, outcome) = cx.run_during(&moves::point(&self.name, &folder), others).await;
        match pointed {
            Ok(_) => self.folder = Some(folder),
            Err(error) if error.is_refusal() => {}
            Err(error) => return Err(lost_if_stopped(error)),
        }
        Ok(outcome)
    }

    fn choose_for(&mut self, folder: &Location) {
        if !self.points_at(folder)
            && let Some((name, at)) = &mut self.twin
        {
            swap(&mut self.name, name);
            swap(&mut self.folder, at);
        }
    }

    async fn point_at(&mut self, folder: &Location, cx: Context<'_>) -> Result<(), Error> {
        if self.folder.take_if(|now| now != folder).is_some() || self.folder.is_none() {
            cx.run(&moves::point(&self.name, folder)).await?;
            self.folder = Some(folder.clone());
        }
        Ok(())
    }
}

/// Nothing stops a LOAD but the DROP of its door, which is recovery's first step.
fn lost_if_stopped(error: Error) -> Error {
    match error {
        Error::Stopped => Error::Lost("a move did not answer in time".into()),
        other => other,
    }
}
