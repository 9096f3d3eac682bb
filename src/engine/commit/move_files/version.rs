//! Records a commit in its table's history, once its files have moved.

use super::MoveFiles;
use super::remaining::Direction;
use crate::engine::Context;
use crate::engine::journal::Version;
use crate::engine::journal::stored::history as stored;
use crate::plan::side_tables;
use crate::spark::{Error, Session, catalog};
use crate::table::Location;

impl MoveFiles<'_> {
    /// Safe to repeat.
    pub(super) async fn record_version(&self, cx: Context<'_>) -> Result<(), Error> {
        let Some(history_entry) = self.history_entry.as_deref() else { return Ok(()) };
        let name = self.table.name.history();
        let recorded = match self.direction {
            Direction::Forward => {
                let version = Version { newest: self.newest(), ..history_entry.version.clone() };
                if self.outcome.is_some() {
                    let pending =
                        side_tables::set_properties(&self.table.sealed_stage(), &stored::pending(&version));
                    return cx.run(&pending).await.map(drop);
                }
                let properties =
                    [stored::recorded(&version), stored::kept_for(history_entry.retention)].concat();
                cx.run(&side_tables::set_properties(&name, &properties)).await.map(drop)
            }
            Direction::Back => self.record_undo(&history_entry.version, cx).await,
        };
        match recorded {
            Err(error) if error.is_not_found() => {
                cx.warn(format!(
                    "{name} was dropped, so nothing will delete the files in {}",
                    self.work.replaced
                ));
                Ok(())
            }
            recorded => recorded,
        }
    }

    /// An operator may undo a commit that was recorded, and whose stage is still sealed.
    async fn record_undo(&self, version: &Version, cx: Context<'_>) -> Result<(), Error> {
        let name = self.table.name.history();
        let properties = catalog::properties(&cx, &name).await?;
        let Some(history) = stored::read(name.clone(), Location::default(), &properties) else {
            return Ok(());
        };
        if history.recent.get(&version.number).is_some_and(|it| it.id == version.id) {
            cx.run(&side_tables::unset_property(&name, &stored::slot(version.number))).await?;
        }
        let moved_back = stored::moved_back(history.moved_back.max(self.newest()));
        cx.run(&side_tables::set_properties(&name, &moved_back)).await.map(drop)
    }

    /// The latest modification time of the commit's files, in the table and in the history.
    fn newest(&self) -> i64 {
        let is_staged = |folder: &str| self.work.root.contains(&self.work.root.with_path(folder));
        let is_foreign = |folder: &str, name: &str| {
            self.foreign.iter().any(|(entry, its)| {
                its == name && self.folders.get(*entry).is_some_and(|it| it.folder.path() == folder)
            })
        };
        self.listing
            .iter()
            .filter(|(folder, name, _)| !is_staged(folder) && !is_foreign(folder, name))
            .map(|(.., it)| it.modified)
            .max()
            .unwrap_or_default()
    }
}
