//! The plan of a rewrite that overwrites.

use crate::engine::Context;
use crate::engine::commit::Overwrite;
use crate::engine::journal::PartitionChange;
use crate::engine::rewrite::form::{self, OldFiles, TextFiles};
use crate::engine::rewrite::probe::Probed;
use crate::engine::rewrite::{Fill, Mode, Rewrite, Staging, indexes};
use crate::engine::scope_files::ScopeFiles;
use crate::error::Failure;
use crate::plan::file_properties::Loss;
use crate::plan::hidden_files;
use crate::plan::lines::Rewritten;
use crate::plan::moves::UNFINISHED;
use crate::plan::{MAX_PLACED_FILES, Spread, Tallies, Tally, overwrite};
use crate::spark::listing::Globs;
use crate::table::{Partition, Table};
use crate::telemetry::Extent;

pub struct OverwritePlan<'a> {
    pub staging: Staging,
    pub fill: Fill,
    /// Each old file becomes one new file.
    pub(super) is_by_file: bool,
    pub scope: ScopeFiles<'a>,
    pub extent: Extent,
    /// The scope's tallies from before staging, which it must still have at the seal. A DELETE that can be
    /// repeated saves that scan: its stage is compared with the rows that it keeps of the scope as it is then.
    pub before: Option<Tallies>,
}

impl<'a> OverwritePlan<'a> {
    pub async fn build(
        rewrite: &mut Rewrite<'a>,
        mut probed: Probed,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let (table, is_repeatable) = (rewrite.table, probed.analysis.is_repeatable);
        indexes::check(table, &[], &[], cx).await?;
        let staging = Staging::plan(rewrite, &mut probed, None, cx).await?;
        let (scope, before) = if is_repeatable && rewrite.mode == Mode::Execute {
            let scope = ScopeFiles::of(table, &staging.effects, cx).await?;
            scope.files.check_cover(table, &scope.partitions)?;
            (scope, None)
        } else {
            ScopeFiles::with_tallies(table, &staging.effects, cx)
                .await
                .map(|(scope, before)| (scope, Some(before)))?
        };
        cx.note(scope.summary(table, staging.effects.counts));
        rewrite.obey(rewrite.limits.check_bytes(scope.files.bytes()))?;

        let old = old_files(&scope);
        check_hidden_files(rewrite, &scope, cx).await?;
        probed.effects = staging.effects.clone();
        let mut learned = form::learn(rewrite, &probed, &old, None, cx).await?;
        if let Some(text) = TextFiles::of(rewrite, &probed.changes, &old, &[], cx).await? {
            text.open(rewrite, &staging.effects, Rewritten::All, cx).await?;
        }
        learned.adopt(rewrite, &staging, cx).await?;
        rewrite.tell(&learned.form.changes_without_writer, cx);

        let is_shuffled =
            probed.analysis.volatile || staging.changes.has_joins() || staging.changes.moves_rows();
        let is_one_by_one =
            !table.is_read_by_serde() && !table.bucketed && old.volume.files <= MAX_PLACED_FILES as u64;
        let has_several = old.volume.files > old.paths.len() as u64;
        let is_by_file = !is_shuffled && is_one_by_one && has_several;
        if old.volume.files > 0 && (is_shuffled || (has_several && !is_by_file)) {
            rewrite.tell(&Vec::from_iter(Spread::Rebalanced.change().map(String::from)), cx);
        }
        let extent = rewrite.extent(scope.files.volume());
        cx.observer.learns(&extent);
        let fill = Fill::of_rows(table, &staging, is_by_file.then_some(Spread::ByFile), None, &[]);
        Ok(Self { fill, is_by_file, staging, scope, extent, before })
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

fn old_files(scope: &ScopeFiles<'_>) -> OldFiles {
    let with_files = scope.folders.registered().filter(|(partition, _)| scope.files.has(partition));
    let paths = with_files.map(|(partition, folder)| (folder.clone(), partition.clone())).collect();
    OldFiles { paths, slots: Vec::new(), are_folders: true, volume: scope.files.volume() }
}

async fn check_hidden_files(
    rewrite: &mut Rewrite<'_>,
    scope: &ScopeFiles<'_>,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let table = rewrite.table;
    let has_any = async |patterns: &[&str]| {
        let globs =
            scope.folders.cleared().fold(Globs::default(), |globs, folder| globs.and_in(folder, patterns));
        cx.lister().any_exists(globs).await
    };
    let unfinished = format!("*{UNFINISHED}");
    if !has_any(&[&hidden_files::glob(), &unfinished]).await? {
        return Ok(());
    } else if has_any(&[&unfinished]).await? {
        return Err(Failure::unfinished_file(&table.name));
    } else if overwrite::keeps_folder(table) {
        return Ok(());
    }
    let what = "a file whose name starts with _ or a dot, which an overwrite would delete and the commit method move would keep";
    form::accept(rewrite, &Loss { place: table.storage.location.clone(), what: what.into() }, cx)
}
