//! Learns the form of the files that are rewritten, refuses to lose data in them, and says what else changes.

mod checksums;
mod columnar;
mod containers;
mod inserts;
mod inspect;
mod merged;
mod nanoseconds;
mod neighbours;
mod orc_calendar;
mod text;

use std::collections::BTreeMap;

pub(super) use self::checksums::write_none as write_no_checksums;
pub(super) use self::inserts::Neighbours;
use self::inspect::Kind;
pub(super) use self::text::TextFiles;
use super::probe::Probed;
use super::{Mode, Rewrite, Staging};
use crate::engine::Context;
use crate::error::Failure;
use crate::format::FileFormat;
use crate::format::columns::{declared, is_instant};
use crate::format::file_names::is_compressed;
use crate::plan::file_properties::calendar::{self, ReadContext};
use crate::plan::file_properties::{
    self, FileProperties, Loss, Risk, Sample, encryption, parquet, sample, values,
};
use crate::spark::Session;
use crate::table::{Location, Partition, Type};
use crate::telemetry::{Method, Volume};

/// The files whose rows are written again, the smallest first, or the neighbours of new rows, the newest first.
#[derive(Default)]
pub(super) struct OldFiles {
    /// Each with its partition.
    pub paths: Vec<(Location, Partition)>,
    /// For each of the paths, if they are files: the slot of the file that its rows go to.
    pub slots: Vec<usize>,
    /// The paths are those of their folders, which may hold others too.
    pub are_folders: bool,
    pub volume: Volume,
}

impl OldFiles {
    fn locations(&self) -> Vec<Location> {
        self.paths.iter().map(|(path, _)| path.clone()).collect()
    }

    fn sort_like_paths<T>(&self, kinds: &mut [Kind<T>]) {
        let places =
            BTreeMap::from_iter(self.paths.iter().enumerate().map(|(place, (file, _))| (file.path(), place)));
        kinds.sort_by_cached_key(|kind| {
            kind.files.iter().filter_map(|file| places.get(file.path())).min().copied()
        });
    }

    /// Lists the folders, if need be.
    async fn files(&self, cx: Context<'_>) -> Result<Vec<Location>, Failure> {
        let (paths, Some((root, _))) = (self.locations(), self.paths.first().filter(|_| self.are_folders))
        else {
            return Ok(self.locations());
        };
        let listing =
            cx.lister().files(&Vec::from_iter(paths.into_iter().map(|path| (path, Vec::new())))).await?;
        let mut files: Vec<_> =
            listing.iter().map(|(folder, name, _)| root.with_path(folder).join(name)).collect();
        files.sort();
        Ok(files)
    }
}

/// What is known of the old files.
#[derive(Default)]
pub(super) struct Learned {
    pub form: FileProperties,
    /// Timestamps are written in milliseconds, and some row may have finer ones.
    may_outgrow_unit: bool,
    /// The folders that get the new files have no `.crc` files.
    pub has_no_checksums: bool,
}

/// `samples` are of `old`, if they have been taken already.
pub(super) async fn learn(
    rewrite: &mut Rewrite<'_>,
    probed: &Probed,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    cx: Context<'_>,
) -> Result<Learned, Failure> {
    let table = rewrite.table;
    let mut learned = Learned::default();
    let neighbours = neighbours::of_new_rows(table, &probed.effects, old, cx).await?;
    let time_zone = &probed.analysis.time_zone;
    learned.form = like(rewrite, &neighbours, time_zone, cx).await?;
    if old.volume.files > 0 {
        let form = of_old_files(rewrite, old, samples, time_zone, cx).await?;
        learned.form = FileProperties {
            encrypted_file: form.encrypted_file.clone().or(learned.form.encrypted_file),
            ..form
        };
    }
    if let Some(file) = &learned.form.encrypted_file {
        if probed.analysis.volatile {
            return Err(encryption::refusal_to_store_rows(table, file).into());
        }
        // Only the table's own definition is sure to have all of its keys.
        learned.form.column_layout = None;
    }
    let inserts = probed.effects.counts.inserted > 0;
    // An overwrite writes the rows once more, from the stage.
    let keeps_required = rewrite.choice.method == Method::Move && !inserts;
    learned.form.keep_required(|name| keeps_required && !probed.changes.updates(name));
    if learned.form.is_hybrid && (inserts || probed.changes.assigns(Type::is_temporal)) {
        learned.form.risks.push(calendar::skipped_day(table));
    }
    for loss in std::mem::take(&mut learned.form.losses) {
        accept(rewrite, &loss, cx)?;
    }
    if parquet::is_in_milliseconds(&learned.form) {
        let assigns = probed.changes.assigns(is_instant);
        if assigns && !probed.analysis.volatile && probed.has_volatile_values(cx).await? {
            parquet::use_microseconds(&mut learned.form);
        } else {
            learned.may_outgrow_unit = assigns || inserts || learned.form.has_unread_footer;
        }
    }
    if rewrite.choice.method == Method::Move && rewrite.mode == Mode::Execute {
        learned.has_no_checksums = checksums::are_absent([old, &neighbours], cx).await?;
    }
    Ok(learned)
}

async fn of_old_files(
    rewrite: &mut Rewrite<'_>,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    time_zone: &str,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    if rewrite.table.is_text() {
        return of_text(rewrite, old, samples, cx).await;
    }
    let reader = reader(rewrite, time_zone, cx).await?;
    let form = match FileFormat::of(rewrite.table) {
        FileFormat::Container => Box::pin(containers::learn(rewrite, old, &reader, cx)).await?,
        _ => Box::pin(columnar::learn(rewrite, old, samples, &reader, cx)).await?,
    };
    check_serde(form, &reader)
}

/// The form for new files beside `neighbours`. Fails if one of those is encrypted as the new ones would not be.
async fn like(
    rewrite: &Rewrite<'_>,
    neighbours: &OldFiles,
    time_zone: &str,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let table = rewrite.table;
    let Some((newest, _)) = neighbours.paths.first() else { return Ok(FileProperties::default()) };
    let reader = reader(rewrite, time_zone, cx).await?;
    let form = match FileFormat::of(table) {
        _ if table.is_text() => file_properties::of_text(table, std::slice::from_ref(newest), &[]),
        FileFormat::Container => Box::pin(containers::like(rewrite, newest, &reader, cx)).await?,
        _ => Box::pin(columnar::like(rewrite, neighbours, &reader, cx)).await?,
    };
    check_serde(form.for_neighbours(), &reader)
}

async fn reader<'r>(
    rewrite: &Rewrite<'r>,
    time_zone: &'r str,
    cx: Context<'_>,
) -> Result<ReadContext<'r>, Failure> {
    let table = rewrite.table;
    let modes = rewrite.settings.original.iter().filter(|(key, _)| ReadContext::depends_on(key));
    Ok(ReadContext {
        table,
        modes: modes.map(|(key, value)| (key.into(), value.into())).collect(),
        time_zone,
        needs_calendar: cx.version().await?.needs_calendar(),
        is_serde: table.is_hive() && !rewrite.settings.converts(table),
    })
}

fn check_serde(form: FileProperties, reader: &ReadContext<'_>) -> Result<FileProperties, Failure> {
    match form.encrypted_file.as_ref().filter(|_| reader.is_serde) {
        Some(file) => {
            Err(encryption::refusal(reader.table, file, "Hive's serde would write the new files").into())
        }
        None => Ok(form),
    }
}

/// A text file's name says all but whether it starts with a byte-order mark.
async fn of_text(
    rewrite: &Rewrite<'_>,
    old: &OldFiles,
    samples: Option<Vec<Sample>>,
    cx: Context<'_>,
) -> Result<FileProperties, Failure> {
    let samples = match samples {
        Some(samples) => samples,
        None if old.are_folders || old.paths.iter().all(|(file, _)| is_compressed(file)) => Vec::new(),
        None => {
            let count = sample::size(old.volume);
            let paths = Vec::from_iter(old.locations().into_iter().take(count as usize));
            inspect::take_samples(rewrite, &paths, count, cx).await?
        }
    };
    Ok(file_properties::of_text(rewrite.table, &old.files(cx).await?, &samples))
}

/// Fails unless the session accepts losses.
pub(super) fn accept(rewrite: &mut Rewrite<'_>, loss: &Loss, cx: Context<'_>) -> Result<(), Failure> {
    if !rewrite.settings.allows_loss() {
        return Err(loss.refusal(rewrite.table).into());
    }
    if !std::mem::replace(&mut rewrite.is_lossy, true) {
        // Only the client may be told which.
        cx.warn(format!(
            "the files hold data that the table does not read. It is lost, as {} allows",
            file_properties::ALLOW_LOSS
        ));
        rewrite.warnings.push(format!("this is lost, as {} allows: {loss}", file_properties::ALLOW_LOSS));
    }
    Ok(())
}

/// Fails if one of the stage's rows has the value that would be lost, unless the session accepts that.
async fn check_risk(
    rewrite: &mut Rewrite<'_>,
    staging: &Staging,
    risk: &Risk,
    cx: Context<'_>,
) -> Result<(), Failure> {
    if rewrite.mode == Mode::DryRun && !staging.scratch_tables.is_empty() {
        let change = format!(
            "the statement is refused if one of the new files would have {}, {}",
            risk.what, risk.why
        );
        rewrite.tell(&[change], cx);
        return Ok(());
    }
    let rows = staging.query(&staging.effects.scope());
    let Some(query) = values::query(&rows, &declared(rewrite.table), risk.test) else { return Ok(()) };
    match cx.run(&query).await?.into_iter().flatten().flatten().next() {
        Some(column) => accept(rewrite, &risk.loss(&column), cx),
        None => Ok(()),
    }
}

impl Learned {
    /// Has the session write files of this form from now on, and says what changes even so.
    pub async fn adopt(
        &mut self,
        rewrite: &mut Rewrite<'_>,
        staging: &Staging,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let (form, is_real) = (&mut self.form, rewrite.mode == Mode::Execute);
        for risk in std::mem::take(&mut form.risks) {
            check_risk(rewrite, staging, &risk, cx).await?;
        }
        if self.may_outgrow_unit && is_real {
            let query =
                parquet::finer_than_milliseconds(rewrite.table, &staging.query(&staging.effects.scope()));
            if cx.value(&query).await? != "0" {
                parquet::use_microseconds(form);
            }
        } else if self.may_outgrow_unit {
            form.change("timestamps go from milliseconds to microseconds if one of the new rows needs that");
        }
        if is_real {
            keep_settings(rewrite, form, cx).await?;
        }
        rewrite.tell(&form.changes, cx);
        Ok(())
    }
}

async fn keep_settings(
    rewrite: &mut Rewrite<'_>,
    form: &mut FileProperties,
    cx: Context<'_>,
) -> Result<(), Failure> {
    for setting in form.settings.clone() {
        match rewrite.settings.keep(&setting, cx).await {
            Err(error) if error.is_refusal() => {
                form.change(format!(
                    "Spark does not take {} = {}, which the old files have",
                    setting.key, setting.value
                ));
            }
            set => set?,
        }
    }
    Ok(())
}
