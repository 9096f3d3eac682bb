//! All work on files and folders: listing, reading, writing, moving and deleting them.
//!
//! The engine sees only the trait [`Storage`]. A new back end implements the trait in a file or folder here, and passes
//! the suite in `tests/simulation/storage_contract.rs`.

mod backend;
mod blocking;
mod caller;
mod capabilities;
mod globs;
mod listing;
pub mod local;
mod spark;

pub use self::backend::{
    Deadline, Deleter, HelperTable, Link, Meanwhile, Move, Mover, MoverFolders, OPEN_GATE, Storage,
    Succession,
};
pub use self::blocking::blocking;
pub use self::caller::Caller;
pub use self::capabilities::{Capabilities, MoveKind};
pub use self::globs::{Globs, Pattern};
pub use self::listing::{Census, ListedFile, Listing};
pub use self::spark::SparkStorage;
