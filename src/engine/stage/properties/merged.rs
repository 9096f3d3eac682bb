//! Has Spark merge the columns of many files, and finds a file that holds more than its table reads.

use super::OldFiles;
use crate::engine::Context;
use crate::engine::workspace::Target;
use crate::error::Failure;
use crate::format::orc;
use crate::plan::file_properties::{Loss, encryption, narrowing, undeclared};
use crate::plan::globs::glob_of;
use crate::spark::{Reason, Session, query};
use crate::storage::Caller;
use crate::table::{Field, Location};

const ORC_BY_POSITION: &str = "orc.force.positional.evolution";
/// Each comparison is a Spark job. Finding one bad file among a million takes 40.
const MAX_COMPARISONS: usize = 64;

pub fn is_by_position(target: &Target) -> bool {
    let mut values = target.table.settings(ORC_BY_POSITION).chain(target.settings.of_hadoop(ORC_BY_POSITION));
    values.any(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// The merged columns of some files, and any data in them that the table does not read.
type Compared = (Vec<Field>, Option<Loss>);

pub async fn merged(target: &Target, old: &OldFiles, cx: Context<'_>) -> Result<Compared, Failure> {
    let (mut columns, mut loss) = compare(target, &old.locations(), old.volume.files > 1, cx).await?;
    if loss.is_none() {
        return Ok((columns, None));
    }
    // Bisect until one file is to blame. If no file is, the files only disagree with each other.
    let files = old.files(cx).await?;
    if files.is_empty() {
        return Err(Failure::conflict(&target.table.name, "changed"));
    }
    let mut suspects: Vec<_> = halves(&files).collect();
    for _ in 0..MAX_COMPARISONS {
        let Some(suspect) = suspects.pop() else { return Ok((columns, None)) };
        let (its_columns, its_loss) = compare(target, suspect, suspect.len() > 1, cx).await?;
        if columns.is_empty() {
            columns = its_columns;
        }
        match (its_loss, suspect) {
            (None, _) => {}
            (found, [_]) => return Ok((columns, found)),
            (found, _) => {
                loss = found;
                suspects.extend(halves(suspect));
            }
        }
    }
    Ok((columns, loss))
}

fn halves(files: &[Location]) -> impl Iterator<Item = &[Location]> {
    files.chunks(files.len().div_ceil(2).max(1))
}

async fn compare(
    target: &Target,
    paths: &[Location],
    are_several: bool,
    cx: Context<'_>,
) -> Result<Compared, Failure> {
    let table = &target.table;
    let view = cx.file_view();
    let place = paths
        .first()
        .and_then(|first| if are_several { first.parent() } else { Some(first.clone()) })
        .unwrap_or_default();
    let compared = async {
        let columns = query::columns(&cx, &format!("SELECT * FROM {}", view.sql())).await?;
        let named = match table.format() {
            "orc" => orc::with_declared_names(table, &columns, is_by_position(target)),
            _ => columns.clone(),
        };
        let mut loss = undeclared(table, &place, &named, target.settings.is_case_sensitive());
        let narrowed = narrowing::columns(table, &named);
        if loss.is_none() && !narrowed.is_empty() {
            let cut = cx
                .run(&narrowing::query(table, &view.sql(), &columns, &narrowed))
                .await?
                .into_iter()
                .flatten()
                .flatten()
                .next();
            let what = cut
                .map(|column| format!("a value in the column {column} that its declared type does not hold"));
            loss = what.map(|what| Loss { place: place.clone(), what });
        }
        Ok((columns, loss))
    };
    // Merging the columns of several files takes a Spark job.
    let options = format!(", mergeSchema '{are_several}'{}", encryption::reading_options(table));
    match view.while_open(table.format(), &glob_of(paths), &options, compared).await {
        Ok(compared) => compared.ok_or_else(|| Failure::conflict(&table.name, "changed")),
        // An ORC file without rows may have no columns.
        Err(error) if error.is(Reason::NoSchemaInFiles) => Ok((Vec::new(), None)),
        Err(error) if error.is_refusal() && !error.is(Reason::Denied) => Ok((
            Vec::new(),
            Some(Loss { place, what: format!("columns that Spark cannot read ({})", error.for_log()) }),
        )),
        Err(error) => Err(error.into()),
    }
}
