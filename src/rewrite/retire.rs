//! The Drop step, for a rewrite and for its recovery alike.

use super::companions::Keeper;
use super::hints::PARTITIONS_PER_STATEMENT;
use super::seal::Sealed;
use super::{Context, Failure, Step, manifest};
use crate::plan::{Partition, stage};
use crate::spark::{self, Session, catalog};
use crate::sql::{Table, TableName};

impl Sealed<'_> {
    /// After Verify: lets readers back in, and drops the stage and then the other `companions`.
    /// Fails only if the stage is still marked as sealed.
    pub async fn retire(
        self,
        keeper: Keeper<'_>,
        companions: &[TableName],
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let (cx, table) = (cx.firm().at(Step::Drop), self.table);
        // Readers still wait, since one that has listed such a partition would miss its folder.
        if let Err(error) = self.drop_emptied(cx).await {
            cx.note(format!("emptied partitions stay registered. {}", error.for_log()));
        }
        keeper.hold.note_rewritten(&table.name);
        keeper.hold.set_trouble(&table.name, None);
        cx.note(format!("dropping {}", self.stage()));
        if keeper.drop(companions, cx).await.is_err() {
            cx.note("it will be dropped later");
            keeper.engine.schedule_recovery(&table.name);
            // Left as sealed, it would make recovery undo or fence the writes that come next.
            match cx.run(&stage::set_properties(&self.stage(), &manifest::done_mark())).await {
                Err(error) if !error.is_not_found() => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    async fn drop_emptied(&self, cx: Context<'_>) -> Result<(), spark::Error> {
        let emptied =
            self.manifest.partitions.iter().filter(|entry| entry.after.rows == 0 && !entry.own_location);
        let emptied = droppable(self.table, emptied.map(|entry| entry.values.clone()).collect(), cx).await?;
        for batch in emptied.chunks(PARTITIONS_PER_STATEMENT) {
            cx.run(&stage::drop_partitions(self.table, batch)).await?;
        }
        Ok(())
    }
}

/// Those of `emptied` that can be dropped without taking another partition along.
pub(super) async fn droppable(
    table: &Table,
    mut emptied: Vec<Partition>,
    cx: Context<'_>,
) -> Result<Vec<Partition>, spark::Error> {
    if !table.is_partitioned() {
        emptied.clear();
    } else if !emptied.iter().all(Partition::is_literal) {
        let names = catalog::partition_names(&cx, &table.name).await?;
        emptied.retain(|partition| partition.is_literal() || partition.is_alone_among(table, &names));
    }
    Ok(emptied)
}
