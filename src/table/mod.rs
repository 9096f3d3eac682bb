//! What is known of a table: its name, description, types, partitions and folders. Nothing here does I/O.

mod description;
mod location;
mod name;
mod partition;
mod types;

pub use description::{Column, FILE_FORMATS, REDACTED, Relation, SideNames, Storage, Table, is_redacted};
pub use location::{Contents, FileStatus, Location};
pub use name::{HISTORY_SUFFIX, STAGE_SUFFIX, SideTable, TableName, TablePattern, is_id};
pub use partition::{NULL_PARTITION, Partition};
pub use types::{Field, Type, TypeNames};
