//! Reads the lines of the old text files, to copy them or to find what a rewrite of them would lose.

use super::OldFiles;
use crate::engine::Context;
use crate::engine::probe::{self, Probed};
use crate::engine::workspace::{Report, Scratch, Target};
use crate::error::Failure;
use crate::format::file_names::is_compressed;
use crate::format::sample;
use crate::plan::file_properties::Loss;
use crate::plan::globs::glob_of;
use crate::plan::lines::{Check, Lines, Rewritten, Source, read_loss};
use crate::plan::touched::TouchedFile;
use crate::plan::{Changes, Effects, MAX_PLACED_FILES};
use crate::spark::{Reason, Session};
use crate::sql::{Action, Body};
use crate::table::{Location, Table};

/// The analyzer resolves one level of nested calls in each of its rounds, and by default gives up after 100.
const ANALYZER_ROUNDS: (&str, &str) = ("spark.sql.analyzer.maxIterations", "1000");
/// Without these settings, Spark 4 decodes only a few encodings, and fails on a byte that is not valid.
const LENIENT_DECODING: [&str; 2] = ["spark.sql.legacy.javaCharsets", "spark.sql.legacy.codingErrorAction"];

pub struct TextFiles<'a> {
    pub lines: Lines<'a>,
    /// The query of all lines of the files. It works only after [`Self::open`].
    pub all: String,
    /// The statement's changes, applied to the lines. `None` if the statement's text needs the table itself.
    pub changes: Option<Changes>,
    /// See [`deleting`].
    deleting: Option<Changes>,
    are_joined: bool,
    view: String,
    glob: String,
}

impl<'a> TextFiles<'a> {
    /// `None` unless the table is text of a known format. The `marked` files start with a byte-order mark.
    pub async fn of(
        target: &'a Target,
        scratch: &mut Scratch,
        report: &mut Report,
        probed: &Probed<'_>,
        old: &OldFiles,
        marked: &[Location],
        cx: Context<'_>,
    ) -> Result<Option<Self>, Failure> {
        let table = &target.table;
        let changes = &probed.changes;
        if !table.is_text() || old.volume.files == 0 {
            return Ok(None);
        }
        let Some(lines) = Lines::of(table, changes, cx.version().await?.has_url_decode()) else {
            let what = match table.is_hive() {
                true => format!("lines for the serde {}", table.storage.serde),
                false => "lines that are read with the option singleVariantColumn".into(),
            };
            let what = format!(
                "{what}. The proxy cannot take them apart, to see what they hold besides the table's values"
            );
            let loss = Loss { place: table.storage.location.clone(), what };
            return refuse(target, report, deleting(probed), &loss, cx).await.map(|()| None);
        };
        let lines = lines.updated_by(probed.dml);
        if lines.nests_deeply() {
            scratch.settings.set(ANALYZER_ROUNDS.0, ANALYZER_ROUNDS.1, cx).await?;
        }
        let marked = [marked, &marked_beyond_samples(old, cx).await?].concat();
        let view = scratch.will_make_view("lines", cx);
        let sources = old.paths.iter().enumerate().map(|(index, (path, partition))| Source {
            path: path.clone(),
            partition,
            slot: old.slots.get(index).copied().unwrap_or(0),
            has_byte_order_mark: marked.iter().any(|file| file.path() == path.path()),
        });
        let all = lines.all(&view, &Vec::from_iter(sources), old.are_folders);
        let over_lines = changes.allows_stand_in.then(|| changes.traced_over(&lines.rows(&all)));
        Ok(Some(Self {
            lines,
            all,
            changes: over_lines,
            deleting: deleting(probed).cloned(),
            are_joined: old.are_joined,
            view,
            glob: glob_of(&old.locations()),
        }))
    }

    /// A file that loses all its rows is dropped without being copied. Fails if such a file has JSON objects that the
    /// table does not read, unless the session accepts their loss.
    pub async fn check_dropped(
        target: &Target,
        scratch: &mut Scratch,
        report: &mut Report,
        probed: &Probed<'_>,
        files: &[TouchedFile],
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let table = &target.table;
        let dropped = Vec::from_iter(files.iter().filter(|file| !file.is_read()).map(|file| &file.path));
        if !table.is_text() || dropped.is_empty() {
            return Ok(());
        }
        let lines = Lines::of(table, &probed.changes, cx.version().await?.has_url_decode());
        let Some(lines) = lines.filter(Lines::is_json) else { return Ok(()) };
        if empties_partitions(deleting(probed), cx).await? {
            return Ok(());
        }
        let view = scratch.will_make_view("dropped", cx);
        for batch in dropped.chunks(MAX_PLACED_FILES) {
            make_view(table, &lines.view(&view, &glob_of(batch.iter().copied()), Rewritten::All), cx).await?;
            if let Some(loss) = read_loss(table, &cx.run(&lines.unread_objects_query(&view)).await?) {
                return report.accept(target, &loss, cx);
            }
        }
        Ok(())
    }

    /// Creates the view of the lines. Fails if changing or dropping lines would lose data, unless the session accepts
    /// the loss.
    pub async fn open(
        &self,
        target: &Target,
        report: &mut Report,
        effects: &Effects,
        rewritten: Rewritten,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let table = &target.table;
        make_view(table, &self.lines.view(&self.view, &self.glob, rewritten), cx).await?;
        let check = Check { rewritten, counts: effects.counts };
        let may_lose = rewritten == Rewritten::All
            || check.counts.updated > 0
            || (check.counts.deleted > 0 && self.lines.may_differ_from_rows())
            || (check.writes_values() && self.lines.has_header())
            || (self.are_joined && self.lines.is_json());
        if may_lose {
            let changes: &[_] = if self.lines.has_other_encoding() {
                &LENIENT_DECODING.map(|key| (key, "true"))
            } else {
                &[]
            };
            if let Some(loss) =
                target.settings.while_changed(changes, self.find_loss(table, effects, check, cx), cx).await?
            {
                refuse(target, report, self.deleting.as_ref(), &loss, cx).await?;
            }
        }
        if rewritten == Rewritten::All {
            let change = "the lines that stay are written anew from their values, so their quotes, padding, line ends \
                          and spelling of numbers, times and headers may change, and blank lines and a byte-order \
                          mark go";
            report.tell(&[change.into()], cx);
        }
        Ok(())
    }

    async fn find_loss(
        &self,
        table: &Table,
        effects: &Effects,
        check: Check,
        cx: Context<'_>,
    ) -> Result<Option<Loss>, Failure> {
        let Some(at_worst) = self.lines.loss_query(&self.all, None, check) else { return Ok(None) };
        let outcomes = self.changes.as_ref().map(|changes| changes.outcomes_query(&effects.scope()));
        if let Some(query) = outcomes.and_then(|it| self.lines.loss_query(&self.all, Some(&it), check)) {
            match cx.run(&query).await {
                Ok(rows) if self.lines.agrees_with(&rows, check) => {
                    return Ok(read_loss(table, &rows));
                }
                Err(error) if !error.is_refusal() => return Err(error.into()),
                // If the lines do not read as the table's rows do, nothing shows which lines change.
                _ => {}
            }
        }
        match cx.run(&at_worst).await {
            Err(error) if self.lines.is_multi_line() && error.is(Reason::TooManyFields) => {
                let what = "a record that cannot be checked, as one with far more fields than columns".into();
                Ok(Some(Loss { place: table.storage.location.clone(), what }))
            }
            rows => Ok(read_loss(table, &rows?)),
        }
    }
}

/// The files that start with a byte-order mark, if there are too many files to sample each.
async fn marked_beyond_samples(old: &OldFiles, cx: Context<'_>) -> Result<Vec<Location>, Failure> {
    let plain = Vec::from_iter(old.locations().into_iter().filter(|file| !is_compressed(file)));
    if old.are_folders || plain.is_empty() || sample::size(old.volume) == old.volume.files {
        return Ok(Vec::new());
    }
    Ok(cx.storage.with_byte_order_mark(&plain, &cx).await?)
}

async fn make_view(table: &Table, statement: &str, cx: Context<'_>) -> Result<(), Failure> {
    match cx.run(statement).await {
        Err(error) if error.is(Reason::PathNotFound) => Err(Failure::conflict(&table.name, "changed")),
        created => Ok(created.map(drop)?),
    }
}

/// Fails with `loss`, unless the session accepts losses or the statement empties whole partitions.
async fn refuse(
    target: &Target,
    report: &mut Report,
    deleting: Option<&Changes>,
    loss: &Loss,
    cx: Context<'_>,
) -> Result<(), Failure> {
    if empties_partitions(deleting, cx).await? { Ok(()) } else { report.accept(target, loss, cx) }
}

/// The statement's changes, if it deletes all rows that meet one condition.
fn deleting<'p>(probed: &'p Probed<'_>) -> Option<&'p Changes> {
    matches!(probed.dml.body, Body::Rows { action: Action::Delete, .. } | Body::Replace(_))
        .then_some(&probed.changes)
}

/// Whether the statement deletes whole partitions, and so means everything in their files, read by the table or not.
async fn empties_partitions(deleting: Option<&Changes>, cx: Context<'_>) -> Result<bool, Failure> {
    let Some(changes) = deleting else { return Ok(false) };
    probe::selects_whole_partitions(changes, cx).await
}
