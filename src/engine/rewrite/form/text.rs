//! Reads the lines of the old text files, to copy them or to find what a rewrite of them would lose.

use super::{OldFiles, accept};
use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::Failure;
use crate::plan::lines::{Lines, Rewritten, Source, agrees_with, read_loss};
use crate::plan::{Changes, Effects};
use crate::spark::Session;
use crate::spark::listing::glob_of;
use crate::table::Location;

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
        let Some(lines) = Lines::of(table, cx.version().await?.has_url_decode()) else {
            let text = "the proxy cannot take this format's lines apart, so whatever they hold besides the table's \
                        values is lost";
            rewrite.tell(&[text.into()], cx);
            return Ok(None);
        };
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

    /// Opens the lines. Fails if writing some of them anew would lose data, unless the session accepts that.
    pub async fn open(
        &self,
        rewrite: &mut Rewrite<'_>,
        effects: &Effects,
        rewritten: Rewritten,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        match cx.run(&self.lines.view(&self.view, &self.glob, rewritten)).await {
            Err(error) if error.is("PATH_NOT_FOUND") => {
                return Err(Failure::conflict(&rewrite.table.name, "changed"));
            }
            created => drop(created?),
        }
        if rewritten == Rewritten::Updated && effects.counts.updated == 0 {
            return Ok(());
        }
        let query = |outcomes: &str| self.lines.loss_query(outcomes, rewritten, &self.statement);
        let mut rows = None;
        if let Some(query) =
            self.changes.as_ref().and_then(|changes| query(&changes.outcomes_query(&effects.scope())))
        {
            // Where the lines read otherwise than the table's rows, nothing shows which of them go.
            match cx.run(&query).await {
                Err(error) if error.is_refusal() => {}
                found => rows = Some(found?).filter(|rows| agrees_with(rows, effects.counts, rewritten)),
            }
        }
        if let (None, Some(query)) = (&rows, query(&Lines::any_outcomes(&self.all, rewritten))) {
            rows = Some(cx.run(&query).await?);
        }
        if let Some(loss) = read_loss(rewrite.table, &rows.unwrap_or_default()) {
            accept(rewrite, &loss, cx)?;
        }
        let change = match rewritten {
            Rewritten::All => {
                "the lines that stay are written anew from their values, so their quotes, padding, line ends and \
                 spelling of numbers and times may change, and so may a header or a byte-order mark"
            }
            Rewritten::Updated if self.lines.has_fields() => return Ok(()),
            Rewritten::Updated => {
                "an updated line is written anew, with just the keys of the table's data columns"
            }
        };
        rewrite.tell(&[change.into()], cx);
        Ok(())
    }
}
