//! Makes new files like the files that they replace: the same codec, column names, types, calendar and encryption.
//!
//! The storage fetches the files' first and last bytes, and [`crate::format`] parses them. The module for each format then turns what was parsed into
//! [`FileProperties`]: the settings for the write, and what cannot be kept. Data that cannot be kept is a [`Loss`].
//! Anything else that cannot be kept is one of [`FileProperties::changes`].

pub mod avro;
pub mod calendar;
mod column_layout;
mod columns;
pub mod encryption;
pub mod hive_containers;

mod loss;
pub mod nanoseconds;
pub mod narrowing;
pub mod orc;
pub mod parquet;
mod properties;
mod raw_table;
pub mod required;

mod text;
pub mod values;
mod writer;

pub use self::column_layout::ColumnLayout;
pub use self::columns::undeclared;
pub(super) use self::loss::some_of;
pub use self::loss::{ALLOW_LOSS, Loss, Risk};
pub use self::properties::{FileProperties, Setting};
pub use self::raw_table::RawTable;

pub use self::text::{of_text, yield_compression};
pub use self::writer::Writer;
