//! Reads the lines of the old text files, to copy them or to find what a rewrite of them would lose.

use super::{OldFiles, accept};
use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::Failure;
use crate::format::file_names::is_compressed;
use crate::plan::file_properties::{Loss, sample};
use crate::plan::lines::{Check, Lines, Rewritten, Source, files_with_bom_query, read_loss};
use crate::plan::touched::TouchedFile;
use crate::plan::{Changes, Effects, MAX_PLACED_FILES};
use crate::spark::listing::glob_of;
use crate::spark::{self, Session, query};
use crate::sql::{Action, Body};
use crate::table::Location;

/// The analyzer resolves one level of nested calls in each of its rounds, and by default gives up after 100.
const ANALYZER_ROUNDS: (&str, &str) = ("spark.sql.analyzer.maxIterations", "1000");
/// Without these, Spark 4 decodes only a few encodings, and fails on a byte that is not valid.
const LENIENT_DECODING: [&str; 2] = ["spark.sql.legacy.javaCharsets", "spark.sql.legacy.codingErrorAction"];

pub struct TextFiles<'a> {
    pub lines: Lines<'a>,
    /// The query of all their lines, once they are open.
    pub all: String,
    /// What the statement makes of their rows, unless its text needs the table itself.
    pub changes: Option<Changes>,
    statement: Changes,
    view: String,
    glob: String,
}

impl<'a> TextFiles<'a> {
    /// `None` unless the table is text of a known format. The `marked` files start with a byte-order mark.
    pub(in crate::engine::rewrite) async fn of(
        rewrite: &mut Rewrite<'a>,
        changes: &Changes,
        old: &OldFiles,
        marked: &[Location],
        cx: Context<'_>,
    ) -> Result<Option<Self>, Failure> {
        let table = rewrite.table;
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
            return refuse(rewrite, changes, &loss, cx).await.map(|()| None);
        };
        let lines = lines.updated_by(rewrite.task.dml());
        if lines.nests_deeply() {
            rewrite.settings.set(ANALYZER_ROUNDS.0, ANALYZER_ROUNDS.1, cx).await?;
        }
        let marked = [marked, &marked_beyond_samples(old, cx).await?].concat();
        let view = rewrite.will_make_view("lines", cx);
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
            statement: changes.clone(),
            view,
            glob: glob_of(&old.locations()),
        }))
    }

    /// Those of `files` that lose all their rows go without being copied. Fails if one has JSON objects that the table
    /// does not read, unless the session accepts their loss.
    pub(in crate::engine::rewrite) async fn check_dropped(
        rewrite: &mut Rewrite<'_>,
        changes: &Changes,
        files: &[TouchedFile],
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let table = rewrite.table;
        let dropped = Vec::from_iter(files.iter().filter(|file| !file.is_read()).map(|file| &file.path));
        if !table.is_text() || dropped.is_empty() {
            return Ok(());
        }
        let lines = Lines::of(table, changes, cx.version().await?.has_url_decode());
        let Some(lines) = lines.filter(Lines::is_json) else { return Ok(()) };
        if empties_partitions(rewrite, changes, cx).await? {
            return Ok(());
        }
        let view = rewrite.will_make_view("dropped", cx);
        for batch in dropped.chunks(MAX_PLACED_FILES) {
            make_view(rewrite, &lines.view(&view, &glob_of(batch.iter().copied()), Rewritten::All), cx)
                .await?;
            if let Some(loss) = read_loss(table, &cx.run(&lines.unread_objects_query(&view)).await?) {
                return accept(rewrite, &loss, cx);
            }
        }
        Ok(())
    }

    /// Opens the lines. Fails if changing or dropping some of them would lose data, unless the session accepts that.
    pub async fn open(
        &self,
        rewrite: &mut Rewrite<'_>,
        effects: &Effects,
        rewritten: Rewritten,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        make_view(rewrite, &self.lines.view(&self.view, &self.glob, rewritten), cx).await?;
        let check = Check { rewritten, counts: effects.counts };
        let may_lose = rewritten == Rewritten::All
            || check.counts.updated > 0
            || (check.counts.deleted > 0 && self.lines.may_differ_from_rows())
            || (check.writes_values() && self.lines.has_header())
            || (rewrite.task.is_optimize() && self.lines.is_json());
        if may_lose {
            let mut settings = rewrite.settings.for_one_step();
            let found = async {
                for key in LENIENT_DECODING.iter().filter(|_| self.lines.has_other_encoding()) {
                    settings.set(key, "true", cx).await?;
                }
                self.find_loss(rewrite, effects, check, cx).await
            };
            let found = found.await;
            settings.restore(cx).await;
            if let Some(loss) = found? {
                refuse(rewrite, &self.statement, &loss, cx).await?;
            }
        }
        if rewritten == Rewritten::All {
            let change = "the lines that stay are written anew from their values, so their quotes, padding, line ends \
                          and spelling of numbers, times and headers may change, and blank lines and a byte-order \
                          mark go";
            rewrite.tell(&[change.into()], cx);
        }
        Ok(())
    }

    async fn find_loss(
        &self,
        rewrite: &Rewrite<'_>,
        effects: &Effects,
        check: Check,
        cx: Context<'_>,
    ) -> Result<Option<Loss>, Failure> {
        let Some(at_worst) = self.lines.loss_query(&self.all, None, check) else { return Ok(None) };
        let outcomes = self.changes.as_ref().map(|changes| changes.outcomes_query(&effects.scope()));
        if let Some(query) = outcomes.and_then(|it| self.lines.loss_query(&self.all, Some(&it), check)) {
            match cx.run(&query).await {
                Ok(rows) if self.lines.agrees_with(&rows, check) => {
                    return Ok(read_loss(rewrite.table, &rows));
                }
                Err(error) if !error.is_refusal() => return Err(error.into()),
                // Where the lines read otherwise than the table's rows, nothing shows which of them change.
                _ => {}
            }
        }
        match cx.run(&at_worst).await {
            Err(error) if self.lines.is_multi_line() && has_too_many_fields(&error) => {
                let what = "a record that cannot be checked, as one with far more fields than columns".into();
                Ok(Some(Loss { place: rewrite.table.storage.location.clone(), what }))
            }
            rows => Ok(read_loss(rewrite.table, &rows?)),
        }
    }
}

/// Where there are too many files to take a sample of each: those that start with a byte-order mark.
async fn marked_beyond_samples(old: &OldFiles, cx: Context<'_>) -> Result<Vec<Location>, Failure> {
    let plain = Vec::from_iter(old.locations().into_iter().filter(|file| !is_compressed(file)));
    if old.are_folders || plain.is_empty() || sample::size(old.volume) == old.volume.files {
        return Ok(Vec::new());
    }
    let lister = cx.lister();
    let query = files_with_bom_query(&lister.view());
    let rows = lister.with_view("binaryFile", &glob_of(&plain), "", cx.run(&query)).await?;
    Ok(rows.into_iter().flatten().flatten().flatten().map(|path| Location::parse(&path)).collect())
}

/// How CSV's reader fails on a record that is past its option `maxColumns`, in Spark 3 and in Spark 4.
fn has_too_many_fields(error: &spark::Error) -> bool {
    let message = error.to_string();
    error.is_refusal()
        && ["ArrayIndexOutOfBounds", "FAILED_READ_FILE.NO_HINT"].iter().any(|it| message.contains(it))
}

async fn make_view(rewrite: &Rewrite<'_>, statement: &str, cx: Context<'_>) -> Result<(), Failure> {
    match cx.run(statement).await {
        Err(error) if error.is("PATH_NOT_FOUND") => Err(Failure::conflict(&rewrite.table.name, "changed")),
        created => Ok(created.map(drop)?),
    }
}

/// Fails for `loss`, unless the session accepts it or the statement asks for it.
async fn refuse(
    rewrite: &mut Rewrite<'_>,
    changes: &Changes,
    loss: &Loss,
    cx: Context<'_>,
) -> Result<(), Failure> {
    if empties_partitions(rewrite, changes, cx).await? { Ok(()) } else { accept(rewrite, loss, cx) }
}

/// Whether the statement deletes by partition, and so means all that the files hold, read or not.
async fn empties_partitions(
    rewrite: &Rewrite<'_>,
    changes: &Changes,
    cx: Context<'_>,
) -> Result<bool, Failure> {
    let body = rewrite.task.dml().map(|dml| &dml.body);
    if !matches!(body, Some(Body::Rows { action: Action::Delete, .. } | Body::Replace(_))) {
        return Ok(false);
    }
    let Some(query) = changes.partition_condition_query() else { return Ok(true) };
    match query::columns(&cx, &query).await {
        Err(error) if error.is_refusal() => Ok(false),
        described => Ok(described.map(|_| true)?),
    }
}
