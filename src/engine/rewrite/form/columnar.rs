//! The form of Parquet and ORC files, and what only they have of their rows.

use super::{OldFiles, take_samples};
use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::Failure;
use crate::plan::form::parquet::{self, Footer};
use crate::plan::form::{Form, Loss, Sample, narrowing, orc, undeclared};
use crate::spark::Session;
use crate::spark::listing::glob_of;
use crate::table::{Field, Location};

const ORC_BY_POSITION: &str = "orc.force.positional.evolution";
/// Each is a job. One bad file among a million takes 40.
const MAX_COMPARISONS: usize = 64;

/// Also returns whether every file's own form is known.
pub(super) async fn learn(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    mut samples: Vec<Sample>,
    cx: Context<'_>,
) -> Result<(Form, bool), Failure> {
    let (table, is_borrowed) = (rewrite.table, samples.is_empty());
    if is_borrowed && !old.are_folders {
        // Each is too large to look at, so a neighbour speaks for them.
        let folder = old.paths.first().and_then(|(file, _)| file.parent());
        samples = take_samples(rewrite, folder.as_slice(), 1, cx).await?;
    }
    let (mut form, seen) = if table.format() == "orc" {
        let (columns, loss) = merged(rewrite, old, cx).await?;
        let mut form = orc::form(table, &samples, &columns, is_by_position(rewrite));
        form.losses.extend(loss);
        (form, samples.len())
    } else {
        let footers: Vec<_> = samples.iter().filter_map(Footer::read).collect();
        (of_parquet(rewrite, old, &footers, is_borrowed, cx).await?, footers.len())
    };
    if seen == 0 {
        form.change(
            "no file's footer can be had, so the new files have the session's codec and type of timestamp",
        );
    } else if table.is_hive() && !rewrite.query_plan.converts(&table.name) {
        form.change("Hive's serde writes the new files, with its own layout and type of timestamp");
    }
    Ok((form, !is_borrowed && seen as u64 == old.volume.files))
}

async fn of_parquet(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    footers: &[Footer],
    are_borrowed: bool,
    cx: Context<'_>,
) -> Result<Form, Failure> {
    let (table, is_exact) = (rewrite.table, rewrite.settings.is_case_sensitive());
    let mut form = parquet::form(table, footers);
    if footers.iter().any(Footer::has_ids_on_complex_columns) && !cx.version().await?.keeps_column_metadata()
    {
        form.change("on this Spark, a struct, array or map column may lose its field id");
    }
    let with_rows = footers.iter().filter(|footer| footer.rows > 0);
    form.losses
        .extend(with_rows.filter_map(|footer| undeclared(table, &footer.file, footer.columns(), is_exact)));
    form.losses.retain(|_| !are_borrowed);
    let is_settled = !are_borrowed
        && footers.len() as u64 == old.volume.files
        && footers.iter().all(|footer| narrowing::columns(table, footer.columns()).is_empty());
    if form.losses.is_empty() && !is_settled {
        form.losses.extend(merged(rewrite, old, cx).await?.1);
    }
    Ok(form)
}

fn is_by_position(rewrite: &Rewrite<'_>) -> bool {
    let settings = &rewrite.settings.original;
    rewrite.table.settings(ORC_BY_POSITION).any(|value| value.eq_ignore_ascii_case("true"))
        || [ORC_BY_POSITION, &format!("spark.hadoop.{ORC_BY_POSITION}")]
            .iter()
            .any(|key| settings.is(key, "true"))
}

/// The columns of some files together, and what the table does not read of them.
type Compared = (Vec<Field>, Option<Loss>);

async fn merged(rewrite: &Rewrite<'_>, old: &OldFiles, cx: Context<'_>) -> Result<Compared, Failure> {
    let (mut columns, mut loss) = compare(rewrite, &old.locations(), old.volume.files > 1, cx).await?;
    if loss.is_none() {
        return Ok((columns, None));
    }
    // Halves are tried until one file is to blame. Where none is, the files only disagree with each other.
    let files = old.files(cx).await?;
    if files.is_empty() {
        return Err(Failure::conflict(&rewrite.table.name, "changed"));
    }
    let mut suspects: Vec<_> = halves(&files).collect();
    for _ in 0..MAX_COMPARISONS {
        let Some(suspect) = suspects.pop() else { return Ok((columns, None)) };
        let (its_columns, its_loss) = compare(rewrite, suspect, suspect.len() > 1, cx).await?;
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
    rewrite: &Rewrite<'_>,
    paths: &[Location],
    are_several: bool,
    cx: Context<'_>,
) -> Result<Compared, Failure> {
    let (table, lister) = (rewrite.table, cx.lister());
    let place = paths
        .first()
        .and_then(|first| if are_several { first.parent() } else { Some(first.clone()) })
        .unwrap_or_default();
    let compared = async {
        let columns = lister.columns().await?;
        let named = match table.format() {
            "orc" => orc::with_declared_names(table, &columns, is_by_position(rewrite)),
            _ => columns.clone(),
        };
        let mut loss = undeclared(table, &place, &named, rewrite.settings.is_case_sensitive());
        let narrowed = narrowing::columns(table, &named);
        if loss.is_none() && !narrowed.is_empty() {
            let cut = cx
                .run(&narrowing::query(&lister.view(), &columns, &narrowed))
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
    // To merge the columns of several files takes a job.
    match lister
        .with_view(table.format(), &glob_of(paths), &format!(", mergeSchema '{are_several}'"), compared)
        .await
    {
        Ok(compared) => compared.ok_or_else(|| Failure::conflict(&table.name, "changed")),
        // An ORC file without rows may have no columns.
        Err(error) if error.is("UNABLE_TO_INFER_SCHEMA") => Ok((Vec::new(), None)),
        Err(error) if error.is_refusal() && !error.is_denied() => Ok((
            Vec::new(),
            Some(Loss { place, what: format!("columns that Spark cannot read ({})", error.for_log()) }),
        )),
        Err(error) => Err(error.into()),
    }
}
