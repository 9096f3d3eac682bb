//! How the files of a text table are cut into lines and fields, as the table's options say.

mod csv;
mod delimited;
mod dialect;

pub use self::csv::CsvSyntax;
pub use self::delimited::Delimiters;
pub use self::dialect::{Dialect, LATIN_1, TextFormat};

/// In UTF-8.
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
