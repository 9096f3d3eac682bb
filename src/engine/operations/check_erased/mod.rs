//! CHECK ERASED: counts the matching rows wherever a table's rows can lie, and changes none of them.
//!
//! A file counts as clean only if Spark is shown to have read it. The table's writers wait meanwhile, since a commit
//! would move files from a place that is yet to be searched to one that has been.

mod answer;
mod count;
mod find;
mod partitions;

use std::collections::BTreeSet;

use async_trait::async_trait;

use self::answer::{Finding, Findings};
use self::count::Counter;
use crate::engine::past::rights;
use crate::engine::rewrite::{self, Intent, Reads};
use crate::engine::workspace::{Mode, Scratch, Target};
use crate::engine::{Answer, Context, Engine, Job, history};
use crate::error::{Failure, Rejection};
use crate::format::file_names::is_data;
use crate::plan::erased::{Condition, FileCount, Provenance, RowPlace, Witnesses};
use crate::sql::Dml;
use crate::storage::{FoundFile, Shelf};
use crate::table::Table;
use crate::telemetry::Step;

pub struct CheckErased {
    /// As it was before the lock was taken.
    pub table: Table,
    /// The DELETE of the rows that are looked for.
    pub dml: Dml,
}

#[async_trait]
impl Job for CheckErased {
    async fn run(&self, engine: &Engine, cx: Context<'_>) -> Result<Answer, Failure> {
        let intent = Intent {
            stops_writers: true,
            ..Intent::new("CHECK ERASED".into(), &self.table, Reads::Expressions(&self.dml))
        };
        let target = Box::pin(rewrite::lock(engine, intent, Mode::DryRun, cx.at(Step::Lock))).await;
        let target = target.map_err(Failure::unchanged)?;
        let cx = target.context(cx).at(Step::Probe);
        let mut scratch = Scratch::new(&target.settings);
        let findings = Box::pin(self.search(&target, &mut scratch, cx)).await;
        let findings = rewrite::drop_unsealed(&target, &scratch, findings, cx).await;
        scratch.end(&target.table.name, cx).await;
        Ok(findings?.answer(&target.table, cx))
    }
}

impl CheckErased {
    async fn search(
        &self,
        target: &Target,
        scratch: &mut Scratch,
        cx: Context<'_>,
    ) -> Result<Findings, Failure> {
        let table = &target.table;
        let name = &table.name;
        let plan = rights::check_read("The other copies", table, &target.settings, cx).await?;
        if plan.cache_level().is_some() {
            let message = format!(
                "{name} is cached, so Spark would not read its files. Run UNCACHE TABLE {name} first."
            );
            return Err(Rejection::unsupported(message).into());
        }
        scratch.settings.filter_exactly(table, cx).await?;
        scratch.settings.write_safely(table, cx).await?;
        scratch.settings.read_old_dates(table, cx).await?;
        let condition = Condition::of(table, &self.dml);
        let is_read_by_serde = table.is_hive() && !plan.converts(name);

        cx.note("counting in the table");
        let witnesses = Witnesses::fewest_for(table);
        let in_table = count::in_table(&condition, witnesses, cx).await?;

        cx.note("looking for other files");
        let mut findings = Findings::default();
        let history = history::find(name, cx).await?.filter(|history| !history.is_copy);
        let read = in_table.iter().filter_map(|it| it.paths(is_read_by_serde).into_iter().next());
        let registered = partitions::registered(target, &Vec::from_iter(read), cx).await?;
        let found = find::all(target, &registered, history.as_ref(), &mut findings, cx).await?;
        let in_place = found.iter().filter(|(_, it)| it.shelf == Shelf::Folder).map(|(_, it)| it.file.path());
        let in_place = BTreeSet::from_iter(in_place);
        let by_path = |counts| FileCount::by_path(counts, is_read_by_serde, |path| in_place.contains(path));
        let mut in_table = by_path(in_table);
        let is_in_table = |it: &FoundFile| it.shelf == Shelf::Folder && in_table.contains_key(it.file.path());
        let others = Vec::from_iter(found.iter().filter(|(_, it)| !is_in_table(it)).cloned());
        let partitions = match !others.is_empty() && partitions::are_needed(table, &condition, cx).await? {
            true => Some(partitions::Known::of(target, registered, history.as_ref(), cx).await?),
            false => None,
        };
        let mut counter = Counter::new(target, scratch, &condition, is_read_by_serde);
        counter.learn(&found, &in_table);
        counter.count_all(&others, partitions.as_ref(), cx).await?;

        let may_be_missed =
            |(place, file): &(_, _)| may_be_in_table(*place, file) && counter.result(file) != Ok(0);
        if witnesses == Witnesses::Sample
            && (!in_table.values().all(FileCount::is_settled) || others.iter().any(may_be_missed))
        {
            cx.note("counting in the table again, with a look at every row");
            in_table = by_path(count::in_table(&condition, Witnesses::All, cx).await?);
            counter.learn(&found, &in_table);
        }

        for (place, file) in &found {
            let own = (file.shelf == Shelf::Folder).then(|| in_table.remove(file.file.path())).flatten();
            findings.add(Finding::of_file(
                own.map_or(*place, |_| RowPlace::Table),
                file,
                counter.result(file),
            ));
        }
        for (path, count) in in_table {
            findings.add(Finding { place: RowPlace::Table, path, count: count.result() });
        }
        Ok(findings)
    }
}

/// A file of the table that the sample has missed is counted as a stray one, of which more is asked.
fn may_be_in_table(place: RowPlace, found: &FoundFile) -> bool {
    found.shelf == Shelf::Folder && place.provenance() == Provenance::Unknown && is_data(found.file.name())
}
