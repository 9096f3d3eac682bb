//! The form of the files that a user's own INSERT writes to the stage.

use super::{OldFiles, checksums, like, neighbours};
use crate::engine::Context;
use crate::engine::rewrite::Rewrite;
use crate::error::Failure;
use crate::plan::file_properties::{parquet, yield_compression};
use crate::plan::named_partitions;
use crate::spark::Session;
use crate::sql::TableWrite;
use crate::table::{Partition, Table};

pub struct Neighbours {
    files: OldFiles,
    have_no_checksums: bool,
}

impl Neighbours {
    /// Has the session write files like those that `write` most likely adds to, but for what it has chosen itself.
    pub async fn adopt(
        rewrite: &mut Rewrite<'_>,
        write: &TableWrite,
        time_zone: &str,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let files = likely(rewrite.table, write, cx).await?;
        let mut form = like(rewrite, &files, time_zone, cx).await?;
        // Nothing checks the rows before they are written, so the form must hold every value.
        if parquet::is_in_milliseconds(&form) {
            parquet::use_microseconds(&mut form);
        }
        let of_session = |key: &str| rewrite.settings.of_hadoop(key);
        if rewrite.table.is_hive() && rewrite.table.is_text() {
            yield_compression(&mut form, of_session);
        } else {
            form.settings.retain(|it| it.value != "LEGACY" && of_session(it.key).is_none());
        }
        super::keep_settings(rewrite, &mut form, cx).await?;
        rewrite.tell(&form.changes, cx);
        Ok(Self { have_no_checksums: checksums::are_absent([&files], cx).await?, files })
    }

    pub async fn write(&self, rewrite: &Rewrite<'_>, insert: &str, cx: Context<'_>) -> Result<(), Failure> {
        let mut settings = rewrite.settings.for_one_step();
        let written = async {
            if self.have_no_checksums {
                checksums::write_none(&mut settings, cx).await?;
            }
            cx.run(insert).await
        };
        let written = written.await;
        settings.restore(cx).await;
        Ok(written.map(drop)?)
    }

    /// Fails if one of the `partitions` that have got rows is encrypted as the new files are not.
    pub async fn check(
        &self,
        rewrite: &Rewrite<'_>,
        mut partitions: Vec<Partition>,
        time_zone: &str,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let table = rewrite.table;
        if !table.is_partitioned() || !neighbours::can_be_encrypted(table) {
            return Ok(());
        }
        partitions.retain(|partition| self.files.paths.iter().all(|(_, seen)| seen != partition));
        let files = neighbours::of(table, &partitions, cx).await?;
        like(rewrite, &files, time_zone, cx).await.map(drop)
    }
}

async fn likely(table: &Table, write: &TableWrite, cx: Context<'_>) -> Result<OldFiles, Failure> {
    if !table.is_partitioned() {
        return neighbours::of(table, &[Partition::default()], cx).await;
    }
    if !write.values.is_empty() {
        let names = cx.run(&named_partitions::listing(table, &write.values)).await?;
        let named =
            neighbours::of_last(table, &Vec::from_iter(names.into_iter().flatten().flatten()), cx).await?;
        if named.volume.files > 0 {
            return Ok(named);
        }
    }
    neighbours::anywhere(table, cx).await
}
