//! Records a commit in its table's history, once its files have moved.

use super::MoveFiles;
use super::survey::Direction;
use crate::engine::Context;
use crate::engine::journal::stored::history as stored;
use crate::engine::journal::{Keeping, Version, WorkFolder};
use crate::error::Failure;
use crate::plan::{self, is_history_folder, side_tables};
use crate::spark::{Error, Session, catalog};
use crate::table::Table;

/// A manifest is not trusted to name any other folder than a history's.
pub(super) fn work_folder(
    work: WorkFolder,
    table: &Table,
    keeping: &Keeping,
    id: &str,
) -> Result<WorkFolder, Failure> {
    let (Keeping { folder, version, .. }, root) = (keeping, &table.storage.location);
    match is_history_folder(&folder.0) && folder.0.root() == root.root() && version.id.as_deref() == Some(id)
    {
        true => Ok(work.keeping_in(folder, (version.number, id), version.restored.is_some())),
        false => Err(Failure::unrecoverable("its manifest names a folder that is not its history's.")),
    }
}

impl MoveFiles<'_> {
    pub(super) fn is_restore(&self) -> bool {
        self.keeping.as_ref().is_some_and(|keeping| keeping.version.restored.is_some())
    }

    /// It can be done again. An operator may undo a commit that was recorded, and whose stage is still sealed.
    pub(super) async fn record_version(&self, cx: Context<'_>) -> Result<(), Error> {
        let Some(Keeping { retention, version, .. }) = self.keeping.as_deref() else { return Ok(()) };
        let name = self.table.name.history();
        let outcome = async {
            if self.direction == Direction::Forward {
                let newest =
                    self.listing.iter().map(|(.., status)| status.modified).max().unwrap_or_default();
                let properties =
                    [stored::recorded(&Version { newest, ..version.clone() }), stored::kept_for(*retention)];
                cx.run(&side_tables::set_properties(&name, &properties.concat())).await?;
            } else if self.is_resumed {
                let (properties, slot) =
                    (catalog::properties(&cx, &name).await?, stored::slot(version.number));
                let recorded = properties.get(&slot).and_then(|it| Version::read(&hex::decode(it).ok()?));
                if recorded.is_some_and(|it| it.id == version.id) {
                    cx.run(&plan::history::unset(&name, &slot)).await?;
                }
            }
            Ok::<_, Error>(())
        };
        match outcome.await {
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
}
