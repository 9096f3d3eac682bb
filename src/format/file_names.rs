//! What a file's name says: the compression and the extension of a text file, and which program wrote the file.

use crate::table::Location;

/// The start of the name of each of Hadoop's own codec classes.
pub const HADOOP_CODECS: &str = "org.apache.hadoop.io.compress.";

/// A codec for text files. Readers choose it by the file's ending alone.
pub struct Codec {
    pub ending: &'static str,
    /// Its name in Spark's option `compression`.
    name: &'static str,
    /// Follows [`HADOOP_CODECS`].
    pub class: &'static str,
}

const CODECS: [Codec; 6] = [
    Codec { ending: ".gz", name: "gzip", class: "GzipCodec" },
    Codec { ending: ".bz2", name: "bzip2", class: "BZip2Codec" },
    Codec { ending: ".deflate", name: "deflate", class: "DefaultCodec" },
    Codec { ending: ".snappy", name: "snappy", class: "SnappyCodec" },
    Codec { ending: ".lz4", name: "lz4", class: "Lz4Codec" },
    Codec { ending: ".zst", name: "zstd", class: "ZStandardCodec" },
];

impl Codec {
    /// `option` is Spark's name for a codec, or its class.
    pub fn named(option: &str) -> Option<&'static Self> {
        CODECS.iter().find(|codec| option.eq_ignore_ascii_case(codec.name) || option.ends_with(codec.class))
    }

    pub fn with_ending(ending: &str) -> Option<&'static Self> {
        CODECS.iter().find(|codec| codec.ending == ending)
    }
}

/// Whether the name is like `000000_0`.
pub fn is_named_by_hive(file: &Location) -> bool {
    file.name()
        .split_once('_')
        .is_some_and(|(task, _)| task.len() == 6 && task.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether the name is like `part-00000-<a UUID>-c000`. A file that Spark wrote holds only values that Spark can read.
pub fn is_named_by_spark(file: &Location) -> bool {
    let id = file.name().strip_prefix("part-").and_then(|rest| rest.split_once('-')?.1.get(..36));
    id.is_some_and(|id| uuid::Uuid::try_parse(id).is_ok())
}

pub fn is_compressed(file: &Location) -> bool {
    !endings(file.name()).1.is_empty()
}

/// The extension and the codec's ending: `.csv` and `.gz` for `a.csv.gz`. Either may be empty.
pub fn endings(name: &str) -> (&str, &str) {
    let compressed =
        CODECS.iter().map(|codec| codec.ending).find(|ending| name.ends_with(ending)).unwrap_or("");
    let name = &name[..name.len() - compressed.len()];
    let is_extension = |extension: &&str| {
        (2..=8).contains(&extension.len()) && extension[1..].chars().all(|c| c.is_ascii_alphabetic())
    };
    (name.rfind('.').map(|at| &name[at..]).filter(is_extension).unwrap_or(""), compressed)
}

/// Hadoop keeps a local file's checksum beside it.
pub fn checksum_name(name: &str) -> String {
    format!(".{name}.crc")
}

/// Whether Spark reads a file of this name, or the files in such a folder. `_x=1` is a partition's folder.
pub fn is_data(name: &str) -> bool {
    let is_hidden = name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
    !is_hidden && !name.ends_with("._COPYING_")
}

#[cfg(test)]
mod tests {
    use super::endings;

    #[test]
    fn a_counter_or_a_date_is_no_ending() {
        assert_eq!(endings("a.b.tsv.bz2"), (".tsv", ".bz2"));
        assert_eq!(endings("part-0-1f.c000.gz"), ("", ".gz"));
        assert_eq!(endings("log.2024-01-01"), ("", ""));
    }
}
