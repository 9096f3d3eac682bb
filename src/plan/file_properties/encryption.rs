//! Rows go into or beside an encrypted file only if the new file is as protected. No setting lifts that.

use super::writer::format_options;
use crate::error::Rejection;
use crate::format::parquet::{COLUMN_KEYS, Encrypted, FACTORY, FOOTER_KEY, Keys, leaf_paths};
use crate::format::{Sample, orc};
use crate::table::{Field, Location, Table};

/// Whether the file of `sample` is encrypted. Fails if files written with `keys` would be less well protected.
pub fn check(table: &Table, sample: &Sample, keys: Option<&Keys>) -> Result<bool, Rejection> {
    let refuse = |why| Err(refusal(table, &sample.file, why));
    if table.format() == "orc" && orc::Tail::read(&sample.tail).is_some_and(|tail| tail.is_encrypted) {
        return refuse(
            "Spark reads a mask in place of each column that it has no key for. Change the file with the program that \
             wrote it",
        );
    }
    match (Encrypted::of(&sample.tail), keys) {
        (None, _) => Ok(false),
        (Some(file), Some(keys)) if keys.protect_like(table, &file) => Ok(true),
        (Some(_), Some(_)) => refuse(
            "the table's options are not sure to encrypt the same columns and footer of new files, with the same keys",
        ),
        (Some(_), None) => refuse(&format!(
            "the new files would not be. Set {FACTORY} to Parquet's PropertiesDrivenCryptoFactory, and give the table \
             the options {FOOTER_KEY} and {COLUMN_KEYS} that the file was written with"
        )),
    }
}

/// An encrypted footer hides the names of the `columns` of `file`, so [`check`] has taken them to be the table's.
pub fn check_order(table: &Table, file: &Location, columns: &[Field]) -> Result<(), Rejection> {
    let stored = columns.iter().flat_map(|it| leaf_paths(it.name.to_lowercase(), &it.ty));
    let declared = table.data_columns().flat_map(|it| leaf_paths(it.name.to_lowercase(), &it.ty));
    match stored.eq(declared) {
        true => Ok(()),
        false => {
            Err(refusal(table, file, "its columns are not the table's, so nothing shows which of them are"))
        }
    }
}

/// `why` follows "is encrypted, and".
pub fn refusal(table: &Table, file: &Location, why: &str) -> Rejection {
    Rejection::unsafe_table(&table.name, &format!("{file} is encrypted, and {why}"))
}

pub fn refusal_to_store_rows(table: &Table, file: &Location) -> Rejection {
    let why = "a value that is not deterministic would have its rows stored without encryption for a while. \
               Compute the value in the source of a MERGE";
    refusal(table, file, why)
}

/// The refusal for a file whose last bytes cannot be read.
pub fn unknown(table: &Table, file: &Location) -> Rejection {
    Rejection::unsafe_table(&table.name, &format!("the end of {file} cannot be read, so it may be encrypted"))
}

/// The options that a view needs to decrypt the table's files. Each option follows a comma.
pub fn reading_options(table: &Table) -> String {
    let about_keys = |option: &String| {
        option.starts_with("'parquet.encryption.") || option.starts_with("'parquet.crypto.")
    };
    format_options(table).filter(about_keys).map(|option| format!(", {option}")).collect()
}
