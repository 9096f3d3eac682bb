//! Takes one table through the steps that a DELETE begins with, and looks at what lies around it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::findings::{Status, TableReport};
use super::trial::{self, Folder};
use crate::engine::journal::Mark;
use crate::engine::operations::leftovers::Leftovers;
use crate::engine::rewrite::{self, Intent, Reads};
use crate::engine::workspace::{Mode, Patching, Scratch, Target};
use crate::engine::{Context, Engine, probe, rights, side_tables};
use crate::error::{Failure, Rejection};
use crate::plan::{self, Support, leftovers, sample};
use crate::spark::Session;
use crate::sql::Name;
use crate::storage::Globs;
use crate::table::{Location, Partition, Relation, TableName};
use crate::telemetry::{Method, Step};

/// OPTIMIZE is advised if it would save so many files.
const MANY_SMALL_FILES: u64 = 100;
const FOLDERS_NAMED: usize = 3;

/// The side tables of each schema. A listing takes longer the more tables a schema has, so one serves them all.
#[derive(Default)]
pub struct SideTables(BTreeMap<String, Vec<TableName>>);

impl SideTables {
    async fn beside(&mut self, table: &TableName, cx: Context<'_>) -> Result<Vec<TableName>, Failure> {
        Ok(match self.0.entry(table.schema().into()) {
            Entry::Occupied(listed) => listed.get().clone(),
            Entry::Vacant(entry) => {
                entry.insert(side_tables::list(&TableName::new(table.schema(), "*"), &cx).await?).clone()
            }
        })
    }
}

pub async fn run(
    engine: &Engine,
    name: &Name,
    relation: Relation,
    listed: &mut SideTables,
    report: &mut TableReport,
    cx: Context<'_>,
) -> Result<(), Failure> {
    if let Relation::Table(table) = &relation {
        report.table = table.name.to_string();
        report.format = Some(table.format().into());
    }
    let Support::Rewritten(table) = plan::support(name, relation)? else {
        report.status = Status::Native;
        return Ok(());
    };
    if let Some(objection) = cx.version().await?.objection() {
        return Err(Rejection::unsupported(objection).into());
    }
    let delete = sample::provisional_delete(&table);
    let intent = Intent::new("CHECK".into(), &table, Reads::Expressions(&delete));
    let target = Box::pin(rewrite::lock(engine, intent, Mode::DryRun, cx.at(Step::Lock))).await?;
    let cx = target.context(cx);
    report.storage = Some(target.storage.reach.label());
    report.writer = Some(if matches!(target.patching, Patching::RuledOut(_)) { "spark" } else { "proxy" });
    let mut scratch = Scratch::new(&target.settings);
    let inspected = async {
        check_side_tables(&target, listed, report, cx).await?;
        // The policies come before anything that tells of the files.
        probe::check_scan(&target, &mut scratch, cx).await?;
        rights::check_write(&target.table, None, cx).await?;
        rights::check_create(&target.table, cx).await?;
        let folders = survey(&target, report, cx).await?;
        Box::pin(trial::run(&target, &mut scratch, &folders, report, cx)).await
    };
    let inspected = inspected.await;
    scratch.end(&target.table.name, cx).await;
    inspected
}

/// A statement would recover these tables before anything else.
async fn check_side_tables(
    target: &Target,
    listed: &mut SideTables,
    report: &mut TableReport,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let name = &target.table.name;
    let recover = format!("spark-dml-proxy recover {name}");
    for (side_table, mark) in side_tables::marks(name, 1, listed.beside(name, cx).await?, &cx).await? {
        match mark {
            Mark::Foreign => rewrite::check_names_are_free(name, &[side_table])?,
            Mark::Unreadable(reason) => {
                return Err(Rejection::unsupported(format!("{side_table} cannot be recovered: {reason}"))
                    .lifted_by(recover)
                    .into());
            }
            Mark::Sealed(..) => {
                report.caution(format!("The commit in {side_table} is not finished."), Some(recover.clone()))
            }
            Mark::Spare { .. } | Mark::Outcome(_) => {}
        }
    }
    Ok(())
}

/// Reports the table's size and its leftovers. Returns the folders that may have its files.
async fn survey(target: &Target, report: &mut TableReport, cx: Context<'_>) -> Result<Vec<Folder>, Failure> {
    let table = &target.table;
    let name = &table.name;
    let root = &table.storage.location;
    let Leftovers { mut found, mut partitions, mut inside, is_guess } =
        Leftovers::find(target, None, Leftovers::LOOKED_UP, cx).await?;
    if !table.is_partitioned() {
        partitions.push((Partition::default(), root.clone()));
    }
    for (_, folder) in partitions.iter().filter(|(_, folder)| !root.contains(folder)) {
        inside.extend(cx.storage.list_folders(Globs::of([folder]), &cx).await?);
    }
    // A location that is a single file is listed as its folder.
    let above = partitions
        .iter()
        .filter_map(|(values, it)| Some((values, it.parent().filter(|it| !root.contains(it))?)));
    let read = above.chain(partitions.iter().map(|(values, it)| (values, it.clone())));
    let read = BTreeMap::from_iter(read.map(|(values, folder)| (leftovers::fold(folder.path()), values)));
    let (mut folders, mut subfolders) = (Vec::new(), Vec::new());
    let is_subfolder = |it: &Location| found.contains(&(root.with_path(it.path()), leftovers::SUBFOLDER));
    for (location, contents) in inside {
        match read.get(&leftovers::fold(location.path())) {
            Some(&partition) => folders.push(Folder { partition: partition.clone(), location, contents }),
            None if is_subfolder(&location) => {
                subfolders.push(Folder { partition: Partition::default(), location, contents });
            }
            None => {}
        }
    }
    report.files = Some(folders.iter().map(|it| it.contents.files).sum());
    report.bytes = Some(trial::bytes_of(&folders));
    if is_guess {
        report
            .findings
            .push(format!("Each of its {} partitions is taken to lie under its own name.", partitions.len()));
    }

    found.retain(|(_, what)| *what != leftovers::OF_HISTORY);
    for what in BTreeSet::from_iter(found.iter().map(|(_, what)| *what)) {
        let all =
            Vec::from_iter(found.iter().filter(|it| it.1 == what).map(|(folder, _)| folder.to_string()));
        let more = all
            .len()
            .checked_sub(FOLDERS_NAMED + 1)
            .map(|it| format!(" and {} more", it + 1))
            .unwrap_or_default();
        let named = all[..all.len().min(FOLDERS_NAMED)].join(", ");
        let remedy = match what {
            leftovers::UNREGISTERED => format!("MSCK REPAIR TABLE {name}"),
            _ => format!("CHECK ERASED FROM {name} WHERE true"),
        };
        report.caution(format!("No DELETE reaches the rows in {named}{more} ({what})."), Some(remedy));
    }
    let full_file = target.settings.full_file().max(1);
    let surplus = |it: &Folder| it.contents.files.saturating_sub(2 * it.contents.bytes.div_ceil(full_file));
    if target.choice.method == Method::Move && folders.iter().map(surplus).sum::<u64>() >= MANY_SMALL_FILES {
        report.caution(
            "It has many small files, which slow every statement.".into(),
            Some(format!("OPTIMIZE {name}")),
        );
    }
    // Only a trial shows whether Spark reads these.
    folders.extend(subfolders);
    Ok(folders)
}
