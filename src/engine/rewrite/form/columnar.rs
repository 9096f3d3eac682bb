//! The form of Parquet and ORC files, and the columns that only they have.

use super::{OldFiles, take_samples};
use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::Failure;
use crate::plan::form::parquet::{self, Footer};
use crate::plan::form::{Form, Loss, Sample, orc, undeclared};
use crate::spark::Session;
use crate::spark::listing::glob_of;
use crate::table::{Field, Location};

const ORC_BY_POSITION: &str = "orc.force.positional.evolution";

pub(super) async fn learn(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    mut samples: Vec<Sample>,
    cx: Context<'_>,
) -> Result<Form, Failure> {
    let (table, is_borrowed) = (rewrite.table, samples.is_empty());
    if is_borrowed && !old.are_folders {
        // Each is too large to look at, so a neighbour speaks for them.
        samples = take_samples(&Vec::from_iter(old.paths[0].0.parent()), 1, cx).await?;
    }
    let (mut form, is_seen) = if table.format() == "orc" {
        let merged = merged(rewrite, old, cx).await?;
        let mut form = match &merged {
            Ok(columns) => orc::form(table, &samples, columns, is_by_position(rewrite)),
            Err(_) => Form::default(),
        };
        form.losses.extend(merged.err());
        (form, !samples.is_empty())
    } else {
        let footers: Vec<_> = samples.iter().filter_map(Footer::read).collect();
        let mut form = parquet::form(table, &footers);
        if footers.iter().any(Footer::has_ids_on_complex_columns)
            && !cx.version().await?.keeps_column_metadata()
        {
            form.change("on this Spark, a struct, array or map column may lose its field id");
        }
        if is_borrowed || (footers.len() as u64) < old.volume.files {
            form.losses.retain(|_| !is_borrowed);
            form.losses.extend(merged(rewrite, old, cx).await?.err());
        } else {
            let with_rows = footers.iter().filter(|footer| footer.rows > 0);
            form.losses.extend(with_rows.filter_map(|footer| loss(rewrite, &footer.file, footer.columns())));
        }
        (form, !footers.is_empty())
    };
    if !is_seen {
        form.change("no file is small enough to look at, so the new ones have the session's codec and type of timestamp");
    } else if table.is_hive() && !rewrite.query_plan.converts(&table.name) {
        form.change("Hive's serde writes the new files, with its own layout and type of timestamp");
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

fn loss(rewrite: &Rewrite<'_>, file: &Location, columns: &[Field]) -> Option<Loss> {
    let (table, is_exact) = (rewrite.table, rewrite.settings.is_case_sensitive());
    match table.format() {
        "orc" => undeclared(
            table,
            file,
            &orc::with_declared_names(table, columns, is_by_position(rewrite)),
            is_exact,
        ),
        _ => undeclared(table, file, columns, is_exact),
    }
}

/// The columns of all the files together, unless one of them has more than the table.
async fn merged(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    cx: Context<'_>,
) -> Result<Result<Vec<Field>, Loss>, Failure> {
    let mut loss = match compare(rewrite, &old.locations(), old.volume.files > 1, cx).await? {
        Ok(columns) => return Ok(Ok(columns)),
        Err(loss) => loss,
    };
    // Halves are tried until one file is to blame. Where none is, the files only disagree with each other.
    let files = old.files(cx).await?;
    let mut suspects = vec![&files[..]];
    while let Some(suspect) = suspects.pop() {
        if let [file] = suspect {
            loss.place = file.clone();
            return Ok(Err(loss));
        }
        for half in suspect.chunks(suspect.len().div_ceil(2).max(1)) {
            if let Err(found) = compare(rewrite, half, half.len() > 1, cx).await? {
                loss = found;
                suspects.push(half);
                if half.len() == 1 {
                    break;
                }
            }
        }
    }
    Ok(compare(rewrite, &files[..files.len().min(1)], false, cx).await?)
}

async fn compare(
    rewrite: &Rewrite<'_>,
    paths: &[Location],
    are_several: bool,
    cx: Context<'_>,
) -> Result<Result<Vec<Field>, Loss>, Failure> {
    let (table, place) = (rewrite.table, paths.first().cloned().unwrap_or_default());
    match cx.lister().columns(table.format(), &glob_of(paths), are_several).await {
        Ok(Some(columns)) => Ok(loss(rewrite, &place, &columns).map_or(Ok(columns), Err)),
        Ok(None) => Err(Failure::conflict(&table.name, "changed")),
        // An ORC file without rows may have no columns.
        Err(error) if error.is("UNABLE_TO_INFER_SCHEMA") => Ok(Ok(Vec::new())),
        Err(error) if error.is_refusal() && !error.is_denied() => {
            Ok(Err(Loss { place, what: format!("columns that Spark cannot read ({})", error.for_log()) }))
        }
        Err(error) => Err(error.into()),
    }
}
