//! What a dry run says of a plan.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use humantime::format_duration;

use crate::engine::Context;
use crate::engine::journal::FolderMoves;
use crate::engine::rewrite::{Fill, MovePlan, OverwritePlan, Probed, Rewrite, Staging};
use crate::error::Failure;
use crate::plan::{Tally, moves, side_tables};
use crate::table::{Location, Partition, Table, TableName};
use crate::telemetry::{Extent, Volume};

const PARTITIONS_SHOWN: usize = 100;
const FILES_SHOWN: usize = 3;

/// The statements after the plan that check, and that look after folders and settings. A test holds these to the truth.
const CHECKS_OF_MOVES: usize = 25;
const CHECKS_OF_OVERWRITE: usize = 14;
const CHECKS_OF_SCRATCH_TABLE: usize = 5;

pub(super) struct Outline {
    extent: Extent,
    /// Each with what there is to say of it.
    partitions: Vec<(Partition, String)>,
    read: Volume,
    to_write: Volume,
    readers_wait_for: String,
    retention: Option<Duration>,
    warnings: Vec<String>,
    /// Those that write rows or move them, for the partitions that are shown.
    statements: Vec<String>,
    others: usize,
}

impl Outline {
    pub async fn of_moves(
        rewrite: &mut Rewrite<'_>,
        probed: Probed,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let mut plan = MovePlan::build(rewrite, probed, cx).await?;
        FolderMoves::share_asides(&mut plan.folders);
        let (table, door) = (rewrite.table, rewrite.table.name.door(cx.id));
        let (out, mut loads) = moves_out(&plan, &door);
        let mut into = Vec::new();
        for (number, it) in plan.folders.iter().filter(|it| plan.rows.contains_key(&it.values)).enumerate() {
            loads += 1;
            if number < PARTITIONS_SHOWN {
                let staged = it.values.folders_in(&plan.work.folder, table).pop().unwrap_or_default();
                into.extend([
                    moves::point(&door, &it.folder),
                    moves::load(&door, &[(&staged, "<the new files>")]),
                ]);
                into.extend(it.is_new.then(|| moves::add_partitions(table, &[(&it.values, &it.folder)])));
            }
        }
        let shown = (out.len() + into.len()) / 2;
        let commit = [
            vec![side_tables::create_door(&door, &plan.work.old(0), &[])],
            out,
            into,
            vec![side_tables::drop(&door)],
        ];
        let scratch_folders = scratch_folders(rewrite, &plan.staging, cx).await?;
        let partitions = plan.folders.chunk_by(|a, b| a.values == b.values).map(|folders| {
            let replaced = Volume::of(folders.iter().flat_map(|it| &it.old).map(|(_, status)| status.bytes));
            (folders[0].values.clone(), format!("{replaced} replaced"))
        });
        let copies = if table.storage.location.is_on_disk() {
            ""
        } else {
            ", each of which is a copy in an object store"
        };
        Ok(Self {
            partitions: partitions.collect(),
            statements: statements(
                rewrite,
                &plan.staging,
                scratch_folders,
                Some(&plan.work.folder),
                plan.writing.fill(),
                commit.concat(),
            ),
            others: CHECKS_OF_MOVES
                + CHECKS_OF_SCRATCH_TABLE * plan.staging.scratch_tables.len()
                + 2 * loads.saturating_sub(shown),
            readers_wait_for: format!(
                "{loads} moves of files{copies}, and 3 listings. No row is written meanwhile"
            ),
            retention: rewrite.retention,
            warnings: rewrite.warnings.clone(),
            extent: plan.extent,
            read: plan.read,
            to_write: plan.to_write,
        })
    }

    pub async fn of_overwrite(
        rewrite: &mut Rewrite<'_>,
        probed: Probed,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let plan = OverwritePlan::build(rewrite, probed, cx).await?;
        let (table, before) = (rewrite.table, plan.before.clone().unwrap_or_default());
        let predicted = plan.scope.partitions.iter().map(|partition| {
            let before = before.of(partition);
            let rows = plan.staging.effects.rows_after(partition, before.rows).unwrap_or(before.rows);
            (partition.clone(), before, Tally { rows, ..Tally::default() })
        });
        let predicted: Vec<_> = predicted.collect();
        let bytes = predicted
            .iter()
            .filter_map(|(it, before, after)| plan.scope.files.bytes_after(it, (before.rows, after.rows)));
        let (read, once) = (plan.extent.replaced, Volume::of(bytes).bytes);
        let commit = plan
            .method(rewrite, predicted.iter().take(PARTITIONS_SHOWN).cloned().collect())
            .statements(cx)
            .await?;
        let stage_folder = rewrite.place(cx).await?.folder(table, plan.staging.stage.kind, cx.id);
        let scratch_folders = scratch_folders(rewrite, &plan.staging, cx).await?;
        Ok(Self {
            partitions: predicted
                .into_iter()
                .map(|(it, before, _)| (it, format!("{} rows now", before.rows)))
                .collect(),
            statements: statements(
                rewrite,
                &plan.staging,
                scratch_folders,
                stage_folder.as_ref(),
                &plan.fill,
                commit,
            ),
            others: CHECKS_OF_OVERWRITE + CHECKS_OF_SCRATCH_TABLE * plan.staging.scratch_tables.len(),
            readers_wait_for: format!("a write of about {}, and 2 checksums of it", ByteSize(once)),
            retention: None,
            warnings: [plan.warnings(table), rewrite.warnings.clone()].concat(),
            extent: plan.extent,
            read,
            // Once to the stage, and once to the table.
            to_write: Volume { files: 2 * read.files.max(1), bytes: once.saturating_mul(2) },
        })
    }

    /// The dry run has sent so many statements `so_far`.
    pub fn print(&self, table: &Table, so_far: usize, leftovers: &str) -> String {
        let (Extent { method, reason, replaced, .. }, count) = (&self.extent, self.partitions.len());
        let mut lines = vec![
            format!("Method: {} ({reason})", method.label()),
            format!(
                "Partitions rewritten: {}",
                if table.is_partitioned() { count.to_string() } else { "all".into() }
            ),
        ];
        lines.extend(
            self.partitions
                .iter()
                .take(PARTITIONS_SHOWN)
                .map(|(it, text)| format!("  {} ({text})", it.label(table))),
        );
        lines.extend((count > PARTITIONS_SHOWN).then(|| format!("  and {} more", count - PARTITIONS_SHOWN)));
        lines.extend([
            format!("Size rewritten: {} bytes ({})", self.read.bytes, ByteSize(self.read.bytes)),
            format!("Files replaced: {replaced}"),
            format!("Files read: {}", self.read),
            format!("Files written: about {}", self.to_write),
            format!("Readers wait for: {}", self.readers_wait_for),
            format!("Statements in all: about {}", so_far + self.statements.len() + self.others),
        ]);
        lines.extend(
            self.retention
                .map(|time| format!("History: the replaced files are kept for {}", format_duration(time))),
        );
        lines.extend(self.warnings.iter().map(|text| format!("Warning: {text}.")));
        format!("{}\n{leftovers}Statements:\n\n{};\n", lines.join("\n"), self.statements.join(";\n\n"))
    }
}

/// The first few statements that move the old files out, and how many LOADs that takes in all.
fn moves_out(plan: &MovePlan<'_>, door: &TableName) -> (Vec<String>, usize) {
    let mut by_aside = BTreeMap::<_, Vec<_>>::new();
    for FolderMoves { folder, old, aside, .. } in plan.folders.iter().filter(|it| !it.old.is_empty()) {
        let files = old.iter().map(|(name, status)| ((folder, name.as_str()), status.bytes));
        by_aside.entry(*aside).or_default().extend(files);
    }
    let (mut statements, mut loads) = (Vec::new(), 0);
    for (aside, files) in by_aside {
        if aside < PARTITIONS_SHOWN {
            let first = Vec::from_iter(files.iter().take(FILES_SHOWN).map(|(file, _)| *file));
            let more = match files.len() - first.len() {
                0 => String::new(),
                count => format!(" /* and {count} more */"),
            };
            statements.extend([moves::point(door, &plan.work.old(aside)), moves::load(door, &first) + &more]);
        }
        loads += moves::batches(files).len();
    }
    (statements, loads)
}

/// For each scratch table, its folder if it is external.
async fn scratch_folders(
    rewrite: &mut Rewrite<'_>,
    staging: &Staging,
    cx: Context<'_>,
) -> Result<Vec<Option<Location>>, Failure> {
    let mut folders = Vec::new();
    for scratch in &staging.scratch_tables {
        folders.push(rewrite.place(cx).await?.folder(rewrite.table, scratch.definition.kind, cx.id));
    }
    Ok(folders)
}

fn statements(
    rewrite: &Rewrite<'_>,
    staging: &Staging,
    scratch_folders: Vec<Option<Location>>,
    stage_folder: Option<&Location>,
    fill: &Fill,
    commit: Vec<String>,
) -> Vec<String> {
    let (stage, mut all) = (rewrite.locked.stage(), Vec::new());
    for (scratch, folder) in staging.scratch_tables.iter().zip(scratch_folders) {
        all.extend(
            scratch.definition.spellings(folder.as_ref()).pop().into_iter().chain([scratch.fill.clone()]),
        );
    }
    all.extend(staging.stage.spellings(stage_folder).pop());
    all.extend(fill.statements(rewrite.table));
    all.push(format!("ALTER TABLE {} SET TBLPROPERTIES (/* the manifest */)", stage.sql()));
    all.extend(commit);
    all.extend(
        [&stage].into_iter().chain(staging.scratch_tables.iter().map(|it| &it.name)).map(side_tables::drop),
    );
    all
}
