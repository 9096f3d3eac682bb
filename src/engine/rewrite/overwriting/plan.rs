//! The plan of a rewrite that overwrites.

use crate::engine::Context;
use crate::engine::commit::Overwrite;
use crate::engine::journal::PartitionChange;
use crate::engine::rewrite::probe::Probed;
use crate::engine::rewrite::{Mode, Rewrite, Staging, guards, indexes};
use crate::engine::scope_files::ScopeFiles;
use crate::error::Failure;
use crate::plan::{Tallies, Tally, overwrite};
use crate::table::{Partition, Table};
use crate::telemetry::Extent;

pub struct OverwritePlan<'a> {
    pub staging: Staging,
    pub fills: Vec<String>,
    pub scope: ScopeFiles<'a>,
    pub extent: Extent,
    /// The scope's tallies from before staging, which it must still have at the seal. A DELETE that can be
    /// repeated saves that scan: its stage is compared with the rows that it keeps of the scope as it is then.
    pub before: Option<Tallies>,
}

impl<'a> OverwritePlan<'a> {
    pub async fn build(rewrite: &mut Rewrite<'a>, probed: Probed, cx: Context<'_>) -> Result<Self, Failure> {
        let (table, is_repeatable) = (rewrite.table, probed.analysis.is_repeatable);
        indexes::check(table, &[], &[], cx).await?;
        let staging = Staging::plan(rewrite, probed, None, cx).await?;
        let (scope, before) = if is_repeatable && rewrite.mode == Mode::Execute {
            let scope = ScopeFiles::of(table, &staging.effects, cx).await?;
            scope.files.check_cover(table, &scope.partitions)?;
            (scope, None)
        } else {
            ScopeFiles::with_tallies(table, &staging.effects, cx)
                .await
                .map(|(scope, before)| (scope, Some(before)))?
        };
        let extent = rewrite.choice.extent(scope.files.volume());
        cx.observer.learns(&extent);
        cx.note(scope.summary(table, staging.effects.counts));
        rewrite.obey(guards::check_bytes(&rewrite.locked.engine.config().guards, scope.files.bytes()))?;
        Ok(Self { fills: staging.fills(table, None), staging, scope, extent, before })
    }

    /// For the client, before anything is changed.
    pub fn warnings(&self, table: &Table) -> Vec<String> {
        let foreign = &self.scope.surroundings.foreign_staging;
        let staging = foreign.first().map(|first| {
            format!(
                "the table's folder holds {} staging folders of other Hive jobs, such as {first}. If those jobs are \
                 dead, delete the folders: they may have copies of the rows that are changed here",
                foreign.len()
            )
        });
        overwrite::side_effects(table).map(String::from).chain(staging).collect()
    }

    /// The commit of these partitions, each with its tallies before and after.
    pub fn method(&self, rewrite: &Rewrite<'a>, tallies: Vec<(Partition, Tally, Tally)>) -> Overwrite<'a> {
        let change = |(values, before, after)| PartitionChange {
            own_location: self.scope.folders.has_own_location(&values),
            values,
            before,
            after,
        };
        Overwrite::new(
            rewrite.table,
            tallies.into_iter().map(change).collect(),
            &self.scope,
            rewrite.settings.full_file(),
        )
    }
}
