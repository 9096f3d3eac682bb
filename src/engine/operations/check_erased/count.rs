//! Has Spark count the matching rows of files that the table does not read, from private copies where it must.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::Count;
use super::partitions::Known;
use crate::engine::journal::WorkFolder;
use crate::engine::stage::work_folder;
use crate::engine::workspace::{Scratch, Target};
use crate::engine::{Context, new_id};
use crate::error::{Failure, FailureKind};
use crate::format::file_names::endings;
use crate::plan::erased::{
    Condition, FileCount, Provenance, RowPlace, Witnesses, is_skipped_by_readers, with_strict_reader,
};
use crate::plan::moves::UNFINISHED;
use crate::plan::past::{self, ChosenFiles, FileView, PastFile, SerdeTable};
use crate::spark::{Error, Session, query};
use crate::storage::{FoundFile, Shelf};
use crate::table::{Location, Partition, SideTable, Table};
use crate::telemetry::Progress;

/// What one query reads at most, and so what is copied at a time.
const FILES_AT_ONCE: usize = 1000;
const BYTES_AT_ONCE: u64 = 4 << 30;
const PARTITIONS_AT_ONCE: usize = 50;
/// A query that fails is split in two, to find the file at fault, but only so often.
const MAX_SPLITS: usize = 100;
const NO_PARTITION: &str =
    "Not counted: the condition names a partition column, and this file's partition is not known";

/// Equal for a file and its unchanged showings in snapshots.
type Identity = (String, Option<String>, u64, i64);

fn identity(found: &FoundFile) -> Identity {
    let path = if found.shelf == Shelf::Snapshot { &found.origin } else { &found.file };
    (path.to_string(), found.version.clone(), found.status.bytes, found.status.modified)
}

pub async fn in_table(
    condition: &Condition<'_>,
    witnesses: Witnesses,
    cx: Context<'_>,
) -> Result<Vec<FileCount>, Failure> {
    let query = condition.table_query(witnesses);
    match cx.run(&query).await {
        // If the query is valid, Spark's message may quote a row.
        Err(error) if error.is_refusal() && query::columns(&cx, &query).await.is_ok() => {
            let message = format!(
                "The table's rows could not be counted. {}. A SELECT with the condition tells more.",
                error.for_log()
            );
            Err(Failure { message, ..error.into() })
        }
        rows => Ok(FileCount::read_all(&rows?)?),
    }
}

pub struct Counter<'a> {
    target: &'a Target,
    scratch: &'a mut Scratch,
    condition: &'a Condition<'a>,
    is_read_by_serde: bool,
    counts: BTreeMap<Identity, Count>,
    /// Holds the copies, and is made for the first of them.
    work: Option<WorkFolder>,
    /// The sizes of all files that are known to lie beside those that are read.
    listed: BTreeMap<Location, u64>,
    splits: usize,
}

impl<'a> Counter<'a> {
    pub fn new(
        target: &'a Target,
        scratch: &'a mut Scratch,
        condition: &'a Condition<'a>,
        is_read_by_serde: bool,
    ) -> Self {
        let (counts, listed) = Default::default();
        Self { target, scratch, condition, is_read_by_serde, counts, work: None, listed, splits: 0 }
    }

    /// Takes the counts of the `found` files that the table has read. A snapshot shows these too, and they need not be
    /// read twice.
    pub fn learn(&mut self, found: &[(RowPlace, FoundFile)], in_table: &BTreeMap<String, FileCount>) {
        for (_, it) in found.iter().filter(|(_, it)| it.shelf == Shelf::Folder) {
            if let Some(count) = in_table.get(it.file.path()) {
                self.counts.insert(identity(it), count.result());
                self.listed.insert(it.file.clone(), it.status.bytes);
            }
        }
    }

    pub fn result(&self, file: &FoundFile) -> Count {
        self.counts.get(&identity(file)).cloned().unwrap_or_else(|| Err("Not counted".into()))
    }

    /// `partitions` are given if the condition depends on them.
    pub async fn count_all(
        &mut self,
        files: &[(RowPlace, FoundFile)],
        partitions: Option<&Known>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let table = &self.target.table;
        self.listed.extend(files.iter().map(|(_, it)| (it.file.clone(), it.status.bytes)));
        let any = Partition::new(&vec![None; table.partition_by.len()]);
        cx.note("counting in the other files");
        let mut done = 0;
        for provenance in [Provenance::Proxy, Provenance::Unknown] {
            let mut seen = BTreeSet::from_iter(self.counts.keys().cloned());
            let mut waiting = Vec::new();
            for (_, file) in files.iter().filter(|(place, _)| place.provenance() == provenance) {
                match partitions.map_or(Some(any.clone()), |known| known.of_file(table, file)) {
                    _ if !seen.insert(identity(file)) => done += 1,
                    Some(partition) => waiting.push((partition, file)),
                    None => drop(self.counts.insert(identity(file), Err(NO_PARTITION.into()))),
                }
            }
            waiting.sort_by(|a, b| (a.1.file.root(), &a.0).cmp(&(b.1.file.root(), &b.0)));
            let mut rest = &waiting[..];
            while !rest.is_empty() {
                cx.observer.advances(Progress::files(done, files.len()));
                let batch = first_batch(rest);
                let readable = self.make_readable(batch, cx).await?;
                for together in readable.chunk_by(|a, b| a.0.path.root() == b.0.path.root()) {
                    self.count(together, provenance, cx).await?;
                }
                done += batch.len();
                rest = &rest[batch.len()..];
            }
        }
        Ok(())
    }

    /// The files or their copies, each with the identity of the original.
    async fn make_readable(
        &mut self,
        batch: &[(Partition, &FoundFile)],
        cx: Context<'_>,
    ) -> Result<Vec<(PastFile, Identity)>, Failure> {
        let table = &self.target.table;
        let mut copies = None;
        let mut readable = Vec::new();
        for (number, (partition, found)) in batch.iter().enumerate() {
            let mut path = found.file.clone();
            if found.version.is_some() || is_skipped_by_readers(&path, self.is_read_by_serde) {
                match self.copy(found, number, &mut copies, cx).await {
                    Ok(copy) => path = copy,
                    Err(failure) if matches!(failure.kind, FailureKind::Failed | FailureKind::Rejected) => {
                        self.counts
                            .insert(identity(found), Err(format!("Not copied for counting: {failure}")));
                        continue;
                    }
                    Err(failure) => return Err(failure),
                }
            }
            let labels = past::labels_of(table, partition, self.is_read_by_serde);
            readable.push((PastFile { labels, path, bytes: found.status.bytes }, identity(found)));
        }
        readable.sort_by(|a, b| (a.0.path.root(), &a.0).cmp(&(b.0.path.root(), &b.0)));
        Ok(readable)
    }

    /// The first copy of a batch empties the `folder` of the copies.
    async fn copy(
        &mut self,
        found: &FoundFile,
        number: usize,
        folder: &mut Option<Location>,
        cx: Context<'_>,
    ) -> Result<Location, Failure> {
        let failed = |error| Error::of_files("copy the file", &error);
        let bytes = cx
            .storage
            .file_bytes()
            .ok_or_else(|| failed(std::io::Error::other("there is no direct storage")))?;
        let folder = match folder {
            Some(folder) => folder,
            None => {
                let copies = self.work_folder(cx).await?.join("copies");
                cx.storage.make_private(&copies, &cx).await?;
                self.listed.retain(|file, _| !copies.contains(file));
                folder.insert(copies)
            }
        };
        let (extension, codec) = endings(found.file.name().trim_end_matches(UNFINISHED));
        let copy = folder.join(&format!("copy-{number}{extension}{codec}"));
        found.copy(bytes, folder, &copy, &cx).await?.map_err(failed)?;
        self.listed.insert(copy.clone(), found.status.bytes);
        Ok(copy)
    }

    /// It belongs to a draft, by which a recovery finds the copies after a crash.
    async fn work_folder(&mut self, cx: Context<'_>) -> Result<Location, Failure> {
        let work = match self.work.take() {
            Some(work) => work,
            None => {
                let work = work_folder::choose(self.target, None, cx)?;
                self.scratch.will_make(&self.target.table, SideTable::Stage, Some(work.root.clone()));
                work_folder::make_stage(self.target, &work, cx).await?;
                work
            }
        };
        Ok(self.work.insert(work).root.clone())
    }

    async fn count(
        &mut self,
        files: &[(PastFile, Identity)],
        provenance: Provenance,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let table = &self.target.table;
        let strict = with_strict_reader(table).filter(|_| provenance == Provenance::Unknown);
        let mut waiting = vec![files];
        while let Some(some) = waiting.pop() {
            let counts = match self.read(strict.as_ref().unwrap_or(table), some, provenance, cx).await {
                Err(error) if error.is_refusal() && some.len() > 1 && self.splits < MAX_SPLITS => {
                    self.splits += 1;
                    waiting.extend(some.chunks(some.len().div_ceil(2)));
                    continue;
                }
                Err(error) if error.is_refusal() => {
                    // Spark's message may quote a row.
                    let unread = Err(format!("Not read in the table's format. {}", error.for_log()));
                    let mut counts = vec![unread; some.len()];
                    // The rest of a broken file can still show that rows are there.
                    if strict.is_some()
                        && let Ok(lenient) = self.read(table, some, provenance, cx).await
                    {
                        let found = counts.iter_mut().zip(lenient).filter(|(_, it)| matches!(it, Ok(1..)));
                        found.for_each(|(count, found)| *count = found);
                    }
                    counts
                }
                counts => counts?,
            };
            self.counts.extend(some.iter().map(|(_, identity)| identity.clone()).zip(counts));
        }
        Ok(())
    }

    /// A file without rows is in no answer. It counts as read if Spark's own listing shows it, since the read is strict.
    async fn read(
        &mut self,
        table: &Table,
        files: &[(PastFile, Identity)],
        provenance: Provenance,
        cx: Context<'_>,
    ) -> Result<Vec<Count>, Error> {
        let files = files.iter().map(|(file, _)| file.clone()).collect();
        let chosen =
            ChosenFiles { files, folders: BTreeSet::new(), listed: std::mem::take(&mut self.listed) };
        let parts = self.make_parts(table, &chosen, cx).await;
        self.listed = chosen.listed;
        let parts = parts?;
        let count = async |witnesses| {
            let rows = cx.run(&self.condition.files_query(&parts, provenance, witnesses)).await?;
            FileCount::read_all(&rows).map_err(|_| Error::unexpected("no counts"))
        };
        let witnesses = Witnesses::fewest_for(table);
        let mut counts = count(witnesses).await?;
        let is_settled = counts.len() == chosen.files.len() && counts.iter().all(FileCount::is_settled);
        if witnesses == Witnesses::Sample && !is_settled {
            counts = count(Witnesses::All).await?;
        }
        let paths = BTreeSet::from_iter(chosen.files.iter().map(|it| it.path.path()));
        let by_path = FileCount::by_path(counts, self.is_read_by_serde, |path| paths.contains(path));
        // Spark has read a file under a name that the proxy cannot tell, so its silence proves nothing.
        let has_stranger = by_path.keys().any(|path| !paths.contains(path.as_str()));
        let silent = chosen.files.iter().filter(|file| !by_path.contains_key(file.path.path()));
        let wanted =
            Vec::from_iter(silent.map(|it| (it.path.parent().unwrap_or_default(), vec![it.path.name()])));
        let listing = self.target.engine.parts.storage.list_files(&wanted, &cx).await?;
        let count = |file: &PastFile| match by_path.get(file.path.path()) {
            Some(count) => count.result(),
            None => {
                let status = listing.get(&file.path.parent().unwrap_or_default(), file.path.name());
                status
                    .filter(|it| it.bytes == file.bytes && !has_stranger)
                    .map(|_| 0)
                    .ok_or("Not counted: Spark has not read it".into())
            }
        };
        Ok(chosen.files.iter().map(count).collect())
    }

    /// No statement is stopped, since it could take effect after the clean-up.
    async fn make_parts(
        &mut self,
        table: &Table,
        chosen: &ChosenFiles,
        cx: Context<'_>,
    ) -> Result<Vec<String>, Error> {
        let settings = &self.target.settings;
        let mut statements = Vec::new();
        let mut parts = Vec::new();
        if self.is_read_by_serde {
            let name = table.name.load_target(&new_id());
            self.scratch.will_make_helper(name.clone(), cx);
            let home = chosen.files.first().and_then(|it| it.path.parent()).unwrap_or_default();
            let SerdeTable { create, query } =
                SerdeTable::of(table, &name, &home, chosen, &self.target.locked().mark(&name, cx.id));
            statements = create;
            parts.push(query);
        } else {
            let pads_chars = cx.version().await?.pads_chars_on_reading()
                && !settings.is("spark.sql.readSideCharPadding", "false");
            for view in FileView::all(chosen) {
                let name = self.scratch.will_make_view(&format!("found_{}", new_id()), cx);
                statements.push(view.create(table, &name));
                parts.push(view.query(table, &name, pads_chars));
            }
        }
        for statement in statements {
            cx.uncancellable().run(&statement).await?;
        }
        Ok(parts)
    }
}

fn first_batch<'w, 'f>(waiting: &'w [(Partition, &'f FoundFile)]) -> &'w [(Partition, &'f FoundFile)] {
    let mut bytes = 0_u64;
    let mut partitions = BTreeSet::new();
    let fitting = waiting.iter().take(FILES_AT_ONCE).take_while(|(partition, file)| {
        bytes = bytes.saturating_add(file.status.bytes);
        partitions.insert(partition);
        bytes <= BYTES_AT_ONCE && partitions.len() <= PARTITIONS_AT_ONCE
    });
    &waiting[..fitting.count().max(1)]
}
