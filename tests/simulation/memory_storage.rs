//! A back end that reaches the model's files without Spark. Its requests can fail, and its moves be partial or late.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use spark_dml_proxy::format::{FileFormat, Sample};
use spark_dml_proxy::spark::Error;
use spark_dml_proxy::storage::{
    Caller, Capabilities, Census, Deadline, Deleter, Gate, Globs, HelperTable, Link, ListedFile, Listing,
    Meanwhile, Move, MoveKind, Mover, MoverFolders, Pattern, SparkStorage, Storage,
};
use spark_dml_proxy::table::{Contents, FileStatus, Location, TableName};
use spark_dml_proxy::telemetry::Volume;
use tokio::time::{Instant, sleep};
use wildmatch::WildMatch;

use crate::files::{Disk, File, short};
use crate::footers::footer;
use crate::server::{Fault, Harm, Job, Moment, Server, TICK};
use crate::warehouse::Warehouse;

#[derive(Clone)]
pub struct MemoryStorage(pub Server);

impl Server {
    /// With every third `seed`, a proxy that takes over goes through Spark, and the next one does not.
    pub fn in_memory(self, seed: u64) -> Self {
        self.world.lock().uses_memory = true;
        self.world.lock().switches_storage = seed % 3 == 1;
        self
    }

    pub fn next_storage(&self) -> Arc<dyn Storage> {
        let mut world = self.world.lock();
        let uses_memory = world.uses_memory;
        world.uses_memory ^= world.switches_storage;
        if uses_memory { Arc::new(MemoryStorage(self.clone())) } else { Arc::new(SparkStorage) }
    }
}

fn path(location: &Location) -> String {
    short(&location.to_string())
}

fn location(path: &str) -> Location {
    Location::parse(&format!("file:/w/{path}"))
}

fn status(file: &File) -> FileStatus {
    FileStatus { bytes: file.rows.len() as u64, modified: file.modified as i64 }
}

/// A file has a byte for each row: the row's id.
fn bytes(file: &File) -> Vec<u8> {
    file.rows.iter().map(|row| row.0 as u8).collect()
}

/// Enough of Hadoop's globs for the model's names: `*`, `?`, and `[^...]` at the start of a level.
fn matches(glob: &str, name: &str) -> bool {
    match glob.strip_prefix("[^").and_then(|rest| rest.split_once(']')) {
        Some((others, rest)) => {
            name.strip_prefix(|it| !others.contains(it)).is_some_and(|name| matches(rest, name))
        }
        None => WildMatch::new(glob).matches(name),
    }
}

/// The levels of `file` below what `pattern` matches in `folder`.
fn below<'p>(file: &'p str, folder: &Location, pattern: &Pattern) -> Option<Vec<&'p str>> {
    let rest = file.strip_prefix(folder.path())?;
    let mut levels = Vec::from_iter(rest.split('/').skip(1));
    let matched = match pattern {
        _ if !rest.is_empty() && !rest.starts_with('/') => return None,
        Pattern::Whole => usize::from(levels.len() > 1 && levels[0].starts_with('_')),
        Pattern::Name(name) => (levels.first()? == name).then_some(1)?,
        Pattern::Glob(glob) => {
            let globs = Vec::from_iter(glob.split('/'));
            let is_match = globs.len() <= levels.len()
                && globs.iter().zip(&levels).all(|(glob, name)| matches(glob, name));
            is_match.then_some(globs.len())?
        }
    };
    Some(levels.split_off(matched))
}

fn data_files(warehouse: &mut Warehouse, globs: &Globs) -> Vec<(Location, File)> {
    let is_hidden = |name: &str| name.starts_with(['_', '.']);
    let is_data = |file: &str| {
        let is_visible =
            |levels: Vec<&str>| !levels.into_iter().chain(file.rsplit('/').next()).any(is_hidden);
        globs.0.iter().any(|(folder, pattern)| below(file, folder, pattern).is_some_and(is_visible))
    };
    let all = warehouse.files().all.iter();
    all.filter(|(path, file)| !file.rows.is_empty() && is_data(location(path).path()))
        .map(|(path, file)| (location(path), file.clone()))
        .collect()
}

impl MemoryStorage {
    /// Returns the fault that the request itself must suffer. A cancel or lost locks only strike the next one.
    async fn begin(&self, name: &str, caller: &dyn Caller) -> Result<Option<Fault>, Error> {
        sleep(TICK).await;
        caller.check()?;
        let mut world = self.0.world.lock();
        let fault = world.begin(&format!("the storage: {name}"));
        match fault.map(|fault| fault.harm) {
            Some(Harm::Cancelled) => world.cancel.cancel(),
            Some(Harm::LocksLost) => world.locks.lose(),
            _ => return Ok(fault),
        }
        Ok(None)
    }

    async fn request<T: Send + 'static>(
        &self,
        name: &str,
        caller: &dyn Caller,
        work: impl FnOnce(&mut Warehouse) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let Some(Fault { harm, moment }) = self.begin(name, caller).await? else {
            let outcome = work(&mut self.0.world.lock().warehouse);
            return caller.check().map(|()| outcome);
        };
        let server = self.0.clone();
        match moment {
            Moment::After => drop(work(&mut server.world.lock().warehouse)),
            Moment::During if harm != Harm::Refused => {
                let delay = Duration::from_millis(server.world.lock().random.u64(..30));
                tokio::spawn(async move {
                    sleep(delay).await;
                    work(&mut server.world.lock().warehouse);
                });
            }
            _ => {}
        }
        Err(self.0.suffer(harm).await)
    }

    /// The data files at `paths`, and below them.
    async fn files(&self, paths: &[Location], caller: &dyn Caller) -> Result<Vec<(Location, File)>, Error> {
        let name = |it: &Location| (it.parent().unwrap(), Pattern::Name(it.name().into()));
        let globs = Globs(paths.iter().map(name).collect());
        self.request("list", caller, move |warehouse| data_files(warehouse, &globs)).await
    }

    fn sample(&self, (path, file): (Location, File)) -> Sample {
        let bytes = bytes(&file);
        let is_partitioned = self.0.world.lock().warehouse.is_partitioned();
        let head = bytes.iter().copied().take(3).collect();
        let tail = if bytes.ends_with(b"PAR1") { bytes } else { footer(is_partitioned, file.rows.len()) };
        Sample { file: path, status: status(&file), head, tail }
    }
}

#[async_trait]
impl Storage for MemoryStorage {
    fn capabilities(&self, _: &Location) -> Capabilities {
        let disk = self.0.world.lock().warehouse.files().disk;
        Capabilities {
            has_folders: disk != Disk::Copies,
            may_have_quotas: false,
            has_exact_times: true,
            reads_by_range: false,
            move_kind: if disk == Disk::Renames { MoveKind::Rename } else { MoveKind::Copy },
            can_move_beside_namesake: true,
            moves_run_in_spark: false,
            moves_expire: false,
            folders_at_once: 2,
            max_files_per_move: 2,
            max_bytes_per_move: u64::MAX,
            max_compared_bytes: u64::MAX,
        }
    }

    async fn list_files(
        &self,
        wanted: &[(Location, Vec<&str>)],
        caller: &dyn Caller,
    ) -> Result<Listing, Error> {
        let folders = Vec::from_iter(wanted.iter().map(|(folder, _)| folder.clone()));
        Ok(self
            .files(&folders, caller)
            .await?
            .into_iter()
            .map(|(path, file)| (path, status(&file)))
            .collect())
    }

    async fn list_folders(
        &self,
        globs: Globs,
        caller: &dyn Caller,
    ) -> Result<Vec<(Location, Contents)>, Error> {
        let mut folders = BTreeMap::new();
        for (path, file) in
            self.request("list", caller, move |warehouse| data_files(warehouse, &globs)).await?
        {
            let Contents { files, bytes, largest } =
                folders.entry(path.parent().unwrap()).or_insert(Contents { files: 0, bytes: 0, largest: 0 });
            *files += 1;
            *bytes += status(&file).bytes;
            *largest = status(&file).bytes.max(*largest);
        }
        Ok(folders.into_iter().collect())
    }

    async fn any_exists(&self, globs: Globs, caller: &dyn Caller) -> Result<bool, Error> {
        let is_matched = move |file: &String| {
            globs.0.iter().any(|(folder, pattern)| below(location(file).path(), folder, pattern).is_some())
        };
        self.request("look", caller, move |warehouse| warehouse.files().all.keys().any(is_matched)).await
    }

    async fn has_checksum_files(&self, folders: &[&Location], caller: &dyn Caller) -> Result<bool, Error> {
        self.any_exists(Globs::within(folders.iter().copied(), &[".*.crc"]), caller).await
    }

    async fn find_link(&self, _: Vec<Location>, _: &dyn Caller) -> Result<Option<Link>, Error> {
        Ok(None)
    }

    async fn census(&self, folder: &Location, since: i64, caller: &dyn Caller) -> Result<Census, Error> {
        let files = self.files(std::slice::from_ref(folder), caller).await?;
        let statuses = || files.iter().map(|(_, file)| status(file));
        Ok(Census {
            all: Volume::of(statuses().map(|it| it.bytes)),
            newest: statuses().map(|it| it.modified).max().unwrap_or(0),
            newer: statuses().filter(|it| it.modified > since).count() as u64,
        })
    }

    async fn sample_files(
        &self,
        paths: &[Location],
        count: u64,
        _: FileFormat,
        meanwhile: Option<Meanwhile<'_>>,
        caller: &dyn Caller,
    ) -> Result<Vec<Sample>, Error> {
        let files = self.files(paths, caller).await?;
        if let Some(meanwhile) = meanwhile {
            meanwhile.await;
        }
        Ok(files.into_iter().take(count as usize).map(|file| self.sample(file)).collect())
    }

    async fn list_with_signatures(
        &self,
        paths: &[Location],
        _: FileFormat,
        caller: &dyn Caller,
    ) -> Result<Vec<ListedFile>, Error> {
        let listed = |(path, file): (Location, File)| ListedFile {
            signature: Some(path.to_string()),
            file: path,
            bytes: status(&file).bytes,
        };
        Ok(self.files(paths, caller).await?.into_iter().map(listed).collect())
    }

    async fn sample_listed(
        &self,
        files: &[&ListedFile],
        format: FileFormat,
        _: u64,
        caller: &dyn Caller,
    ) -> Result<Vec<Sample>, Error> {
        self.sample_files(
            &Vec::from_iter(files.iter().map(|it| it.file.clone())),
            u64::MAX,
            format,
            None,
            caller,
        )
        .await
    }

    async fn with_byte_order_mark(
        &self,
        files: &[Location],
        caller: &dyn Caller,
    ) -> Result<Vec<Location>, Error> {
        let files = self.files(files, caller).await?.into_iter();
        Ok(files
            .filter(|(_, file)| bytes(file).starts_with("\u{feff}".as_bytes()))
            .map(|(path, _)| path)
            .collect())
    }

    async fn start_alike(
        &self,
        files: [&Location; 2],
        bytes: u64,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let start =
            |(_, file): &(Location, File)| Vec::from_iter(file.rows.iter().copied().take(bytes as usize));
        Ok(
            matches!(&self.files(&files.map(Location::clone), caller).await?[..], [a, b] if start(a) == start(b)),
        )
    }

    async fn read_lines(&self, folders: &[Location], caller: &dyn Caller) -> Result<Vec<String>, Error> {
        let folders = Vec::from_iter(folders.iter().map(path));
        let read = move |warehouse: &mut Warehouse| {
            let texts = &warehouse.files().texts;
            folders.iter().filter_map(|it| texts.get(it)).flatten().cloned().collect()
        };
        self.request("read", caller, read).await
    }

    async fn write_lines(
        &self,
        folder: &Location,
        lines: Vec<String>,
        caller: &dyn Caller,
    ) -> Result<(), Error> {
        let folder = path(folder);
        self.request("write", caller, |warehouse| drop(warehouse.files().texts.insert(folder, lines))).await
    }

    async fn make_private(&self, folder: &Location, caller: &dyn Caller) -> Result<(), Error> {
        self.clone().delete(std::slice::from_ref(folder), caller).await
    }

    /// The model's mover is stopped by its deadline alone.
    async fn shut_gate(&self, _: Gate, _: HelperTable, _: &dyn Caller) -> Result<(), Error> {
        unreachable!("the model makes no gate")
    }

    async fn open_mover(
        &self,
        _: HelperTable,
        _: &MoverFolders,
        _: &dyn Caller,
    ) -> Result<Box<dyn Mover>, Error> {
        Ok(Box::new(self.clone()))
    }

    async fn open_deleter(&self, _: HelperTable, _: &dyn Caller) -> Result<Box<dyn Deleter>, Error> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Mover for MemoryStorage {
    async fn rehearse(&mut self, _: &[&Location], caller: &dyn Caller) -> Result<(), Error> {
        self.request("rehearse", caller, |_| ()).await
    }

    async fn move_files(
        &mut self,
        moves: &[Move<'_>],
        deadline: Deadline<'_>,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let deadline = deadline.await?;
        let mut has_found_all = true;
        for files in moves.iter().rev() {
            has_found_all &= self.move_folder(*files, deadline, caller).await?;
        }
        Ok(has_found_all)
    }
}

impl MemoryStorage {
    /// A move that is struck stalls at some step. It then dies, or goes on behind the proxy's back until its deadline.
    async fn move_folder(
        &self,
        Move { from, names, to, .. }: Move<'_>,
        deadline: Instant,
        caller: &dyn Caller,
    ) -> Result<bool, Error> {
        let fault = self.begin("move", caller).await?;
        let mut job = Job {
            attempt: String::new(),
            is_in_other: false,
            deadline,
            struck_at: None,
            stall: TICK,
            dies: false,
        };
        let mut sources = Vec::from_iter(names.iter().map(|name| path(&from.join(name))));
        sources.retain(|source| self.0.world.lock().warehouse.files().all.contains_key(source));
        let has_found_any = !sources.is_empty();
        match fault {
            Some(Fault { harm, moment: Moment::Before }) => return Err(self.0.suffer(harm).await),
            Some(Fault { harm, moment: Moment::During }) => {
                let mut random = self.0.world.lock().random.fork();
                job.struck_at = Some(random.usize(1..8));
                job.dies = harm == Harm::Refused || random.bool();
                job.stall = if job.dies { TICK } else { Duration::from_millis(random.u64(..12_000)) };
            }
            _ => {}
        }
        let is_behind = job.struck_at.is_some() && !job.dies;
        let (server, folder) = (self.0.clone(), path(to));
        let moving = tokio::spawn(async move {
            server.move_files(&sources, &folder, &job, None, true, |_| Instant::now() >= deadline).await
        });
        let outcome = if is_behind { Ok(()) } else { moving.await.unwrap() };
        match fault {
            Some(Fault { harm, .. }) => Err(self.0.suffer(harm).await),
            None => outcome.and(caller.check()).map(|()| has_found_any),
        }
    }
}

#[async_trait]
impl Deleter for MemoryStorage {
    fn helper_table(&self) -> Option<&TableName> {
        None
    }

    async fn delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        let folders = Vec::from_iter(folders.iter().map(path));
        self.request("delete", caller, move |warehouse| {
            folders.iter().for_each(|folder| warehouse.clear(folder))
        })
        .await
    }

    async fn make_and_delete(&mut self, folders: &[Location], caller: &dyn Caller) -> Result<(), Error> {
        self.delete(folders, caller).await
    }
}
