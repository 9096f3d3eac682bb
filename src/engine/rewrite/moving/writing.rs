//! How the touched files are read and written, so that each new file is like an old one.

use std::collections::{BTreeMap, BTreeSet};

use super::touched;
use crate::engine::journal::{WorkFolder, stored};
use crate::engine::rewrite::form::{self, Learned, OldFiles, TextFiles};
use crate::engine::rewrite::probe::Probed;
use crate::engine::rewrite::{Fill, Rewrite, Staging};
use crate::engine::{Context, new_id};
use crate::error::Failure;
use crate::plan::file_properties::{Sample, Writer};
use crate::plan::lines::Rewritten;
use crate::plan::touched::{TouchedFile, file_set};
use crate::plan::{Changes, MAX_PLACED_FILES, Part, Placement, Spread};
use crate::table::TableName;
use crate::telemetry::Volume;

pub(super) struct Reading {
    old: OldFiles,
    learned: Learned,
    /// Each row is traced to its place in its file.
    is_traced: bool,
    /// Spark opens no other files.
    skips_files: bool,
    are_joined: bool,
}

impl Reading {
    /// Also returns the changes over just those of `files` that must be read.
    pub async fn plan(
        rewrite: &mut Rewrite<'_>,
        probed: &mut Probed,
        files: &[TouchedFile],
        samples: Option<Vec<Sample>>,
        cx: Context<'_>,
    ) -> Result<(Self, Changes), Failure> {
        let (table, mut read): (_, Vec<_>) =
            (rewrite.table, files.iter().filter(|file| file.is_read()).collect());
        read.sort_by_key(|file| file.status.bytes);
        let old = old_files(&read);
        let mut learned = form::learn(rewrite, probed, &old, samples, cx).await?;
        // Only the table's own definition fills buckets.
        learned.form.column_layout.take_if(|_| table.bucketed);
        if learned.form.column_layout.is_some() && !probed.analysis.may_alter_values {
            probed.analysis.volatile = probed.has_volatile_values(cx).await?;
            probed.analysis.may_alter_values = true;
        }

        let mut slots = slots(&read);
        // Stored outcomes are counted again, the deleted rows' too.
        read.extend(files.iter().filter(|file| probed.analysis.volatile && !file.is_read()));
        slots.resize(read.len(), 0);
        let view = touched::view(rewrite, read.iter().copied(), cx).await?;

        let (changes, origins, skips_files) =
            (&probed.analysis.changes, probed.effects.origins(), !table.is_hive() || view.is_some());
        let is_mixed = changes.has_joins()
            || changes.moves_rows()
            || probed.analysis.volatile
            || (read.len() > 1 && !skips_files);
        let are_joined = files.iter().any(|file| file.slot.is_some());
        let is_traced = are_joined
            || (is_mixed
                && changes.allows_stand_in
                && old.volume.files > 0
                && read.len() <= MAX_PLACED_FILES);
        let files = file_set(&origins, read, view.as_deref());
        let changes =
            if is_traced { changes.traced_within(&files, &slots) } else { changes.within_files(&files) };
        Ok((Self { old, learned, is_traced, skips_files, are_joined }, changes))
    }
}

fn slots(read: &[&TouchedFile]) -> Vec<usize> {
    let mut counts = BTreeMap::new();
    let mut next = |file: &TouchedFile| {
        *counts.entry(file.effect.partition.clone()).and_modify(|it| *it += 1).or_insert(0)
    };
    read.iter().map(|file| file.slot.unwrap_or_else(|| next(file))).collect()
}

fn old_files(read: &[&TouchedFile]) -> OldFiles {
    let (volume, are_folders) =
        (Volume::of(read.iter().map(|file| file.status.bytes)), read.len() > MAX_PLACED_FILES);
    let paths = match are_folders {
        true => Vec::from_iter(BTreeSet::from_iter(
            read.iter().map(|it| (it.folder(), it.effect.partition.clone())),
        )),
        false => read.iter().map(|file| (file.path.clone(), file.effect.partition.clone())).collect(),
    };
    OldFiles { paths, slots: if are_folders { Vec::new() } else { slots(read) }, are_folders, volume }
}

pub struct Writing<'a> {
    pub spread: Spread,
    /// Keeps more than the table's own definition would. It is tried first.
    pub(super) through_writer: Option<(TableName, Fill)>,
    pub(super) plain: Fill,
    /// What changes if the plain way is taken.
    changes: Vec<String>,
    text: Option<TextFiles<'a>>,
}

impl<'a> Writing<'a> {
    pub(super) async fn plan(
        rewrite: &mut Rewrite<'a>,
        probed: &Probed,
        staging: &Staging,
        Reading { old, mut learned, is_traced, skips_files, are_joined }: Reading,
        parts: &[Part],
        work: &WorkFolder,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let (table, full_file, files) = (rewrite.table, rewrite.settings.full_file(), old.volume.files);
        let is_shuffled = staging.changes.has_joins() || staging.changes.moves_rows() && parts.len() > 1;
        let placement = Placement::of(parts, full_file);
        let spread = match () {
            () if is_traced => Spread::Placed(placement),
            () if files == 0 && staging.changes.inserts_query() => Spread::ByFile,
            () if !is_shuffled && skips_files && files > 1 && !old.are_folders => Spread::ByFile,
            () => Spread::of(parts, is_shuffled, full_file),
        };
        let text = TextFiles::of(rewrite, &probed.changes, &old, &learned.form.files_with_bom, cx).await?;
        learned.adopt(rewrite, staging, cx).await?;

        let (name, mark, scope) =
            (table.name.door(&new_id()), stored::open(cx.id, &table.name), staging.effects.scope());
        let can_copy = !old.are_folders && !probed.analysis.volatile && !table.bucketed;
        let copied = text.as_ref().filter(|text| can_copy && text.lines.can_be_copied());
        let mut order = spread.change().filter(|_| files > 0).map(String::from);
        let fill = if let Some((text, changes)) = copied.and_then(|text| Some((text, text.changes.as_ref()?)))
        {
            text.open(rewrite, &staging.effects, Rewritten::Updated, cx).await?;
            let writer = Writer::of_lines(table, name.clone(), &work.folder, &mark);
            Some(Fill::of(table, staging, Some(Spread::Placed(placement)), Some(writer), |partitions| {
                let traced = changes.traced_rows_query(&scope, partitions, false);
                text.lines.arranged(
                    &traced,
                    &text.all,
                    |column| changes.updates(column),
                    placement,
                    are_joined,
                )
            }))
        } else {
            rewrite.tell(&Vec::from_iter(order.take()), cx);
            let shape = learned.form.column_layout.as_ref();
            let writer = shape.and_then(|it| {
                Writer::of_column_layout(
                    table,
                    it,
                    name.clone(),
                    &work.folder,
                    &rewrite.will_make_view("shape", cx),
                    &mark,
                )
            });
            writer.map(|writer| {
                Fill::of_rows(table, staging, Some(spread), Some(writer), &learned.form.required)
            })
        };
        let writing = Self {
            spread,
            through_writer: fill.map(|fill| (name, fill.without_checksums(learned.has_no_checksums))),
            plain: if parts.is_empty() {
                Fill::default()
            } else {
                Fill::of_rows(table, staging, Some(spread), None, &learned.form.required)
                    .without_checksums(learned.has_no_checksums)
            },
            changes: learned.form.changes_without_writer.into_iter().chain(order).collect(),
            text,
        };
        if writing.through_writer.is_none() {
            writing.prepare_plain(rewrite, staging, cx).await?;
        }
        Ok(writing)
    }

    /// The one that is tried first.
    pub fn fill(&self) -> &Fill {
        self.through_writer.as_ref().map_or(&self.plain, |(_, fill)| fill)
    }

    /// Fails if the plain way would lose data, and says what else it changes.
    pub(super) async fn prepare_plain(
        &self,
        rewrite: &mut Rewrite<'_>,
        staging: &Staging,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        if let Some(text) = &self.text {
            text.open(rewrite, &staging.effects, Rewritten::All, cx).await?;
        }
        rewrite.tell(&self.changes, cx);
        Ok(())
    }
}
