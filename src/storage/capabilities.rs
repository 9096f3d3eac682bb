//! What a back end can do on one file system. The engine asks this, and never goes by a URL's scheme.

use std::time::Duration;

/// The slowest that a server is expected to copy one large file, in bytes per second.
const SLOWEST_COPY: u64 = 20 << 20;

/// What a move does to a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveKind {
    Rename,
    /// A copy and a delete if the two folders lie on different disks.
    RenameOrCopy,
    /// A copy and a delete, for all that is known.
    Copy,
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Folders exist by themselves, with an owner and a mode. A copy that is cut off may leave an empty file.
    pub has_folders: bool,
    pub may_have_quotas: bool,
    /// A file's time is always given in milliseconds. An object store may give whole seconds for one file.
    pub has_exact_times: bool,
    pub move_kind: MoveKind,
    /// [`super::Move::is_name_taken`] can be obeyed.
    pub can_move_beside_namesake: bool,
    /// A running move holds Spark's catalog, so dropping the mover's helper table in the same Spark waits for its end.
    /// Otherwise recovery waits for the move's deadline.
    pub moves_run_in_spark: bool,
    /// Nothing stops a move that has begun, but its requests expire when a third of the time to its deadline is over.
    /// The rest is left for them to land.
    pub moves_expire: bool,
    /// Reading a footer costs no job, however large the file.
    pub reads_by_range: bool,
    /// How many folders' files are best moved together. The two limits below are then for all of them.
    pub folders_at_once: usize,
    pub max_files_per_move: usize,
    pub max_bytes_per_move: u64,
    /// The most bytes that [`super::Storage::start_alike`] can compare.
    pub max_compared_bytes: u64,
}

impl Capabilities {
    /// See [`Self::moves_expire`].
    pub const TIME_TO_EXPIRY: u32 = 3;

    /// How long a commit's lease must run to give each move the `least` time, with a `largest` file of that size.
    pub fn lease_term(&self, least: Duration, largest: u64) -> Duration {
        let for_largest = Duration::from_secs(largest.min(5 << 40) / SLOWEST_COPY);
        if self.moves_expire { least.max(for_largest) * Self::TIME_TO_EXPIRY } else { least }
    }

    /// Splits `files`, each with its size, among as many moves as they need.
    pub fn batches<'a>(&self, files: impl IntoIterator<Item = (&'a str, u64)>) -> Vec<Vec<&'a str>> {
        let mut batches = Vec::<Vec<_>>::new();
        let mut bytes = 0_u64;
        for (name, size) in files {
            bytes = bytes.saturating_add(size);
            match batches.last_mut() {
                Some(last) if last.len() < self.max_files_per_move && bytes <= self.max_bytes_per_move => {
                    last.push(name)
                }
                _ => {
                    batches.push(vec![name]);
                    bytes = size;
                }
            }
        }
        batches
    }
}
