//! What a file's name says: the compression and the extension of a text file, and which program wrote the file.

use crate::table::{Location, Table};

/// The start of the name of each of Hadoop's own codec classes.
pub const HADOOP_CODECS: &str = "org.apache.hadoop.io.compress.";

/// HDFS's trash adds the time in milliseconds to a name that it has already.
pub const DIGITS_OF_TRASH_TIME: usize = 13;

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

/// How the names of a table's files show their buckets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Buckets {
    None,
    /// At the end, as in `_00003.c000.snappy.parquet`.
    OfSpark,
    /// At the start, as in `000003_0`, unless Spark has named the file.
    OfHive,
}

impl Buckets {
    pub fn of(table: &Table) -> Self {
        match (table.bucketed, table.is_hive()) {
            (false, _) => Self::None,
            (true, false) => Self::OfSpark,
            (true, true) => Self::OfHive,
        }
    }

    pub fn in_name(self, name: &str) -> Option<u32> {
        let at_start = || name.split_once('_')?.0.parse().ok();
        let at_end = || name.rsplit('_').find_map(|end| end.split('.').next()?.parse().ok());
        match self {
            Self::None => None,
            Self::OfSpark => at_end(),
            Self::OfHive => at_start().or_else(at_end),
        }
    }
}

/// The name for a file that the proxy makes from the file `old`, with `version` as its mark. It sorts like the old name,
/// and keeps its ending, its bucket, and what it says of the program that wrote the values.
pub fn patched_name(old: &str, version: u32, buckets: Buckets) -> String {
    const COPY: &str = "_copy_";
    const LAST_COPY: u32 = 999_999;
    const MARK: &str = "-v";
    const LONGEST_STEM: usize = 150;
    let stem = old.split('.').next().unwrap_or_default();
    let (task, copy) = stem.split_once(COPY).unwrap_or((stem, "0"));
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    // Hive finds the bucket only in a name of its own kind.
    if buckets == Buckets::OfHive && task.split_once('_').is_some_and(|(a, b)| is_number(a) && is_number(b)) {
        let other = (copy.parse().unwrap_or(0) % LAST_COPY + version % (LAST_COPY - 1)) % LAST_COPY + 1;
        return format!("{task}{COPY}{other}{}", &old[stem.len()..]);
    }
    let stem = stem.rsplit_once('_').filter(|_| buckets != Buckets::None).map_or(stem, |(start, _)| start);
    let is_version = |text: &str| text.len() == 8 && u32::from_str_radix(text, 16).is_ok();
    let unmarked = stem.rsplit_once(MARK).filter(|(_, end)| is_version(end)).map_or(stem, |(start, _)| start);
    let start = unmarked.char_indices().take_while(|(at, _)| *at < LONGEST_STEM).map(|(_, it)| it);
    format!("{}{MARK}{version:08x}{}", String::from_iter(start), &old[stem.len()..])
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
    use super::*;

    #[test]
    fn a_patched_file_keeps_its_bucket_and_its_name_does_not_grow() {
        let once = patched_name("part-00000-a_b_00003.c000.snappy.parquet", 0xAB, Buckets::OfSpark);
        assert_eq!(once, "part-00000-a_b-v000000ab_00003.c000.snappy.parquet");
        assert_eq!(
            patched_name(&once, 1, Buckets::OfSpark),
            "part-00000-a_b-v00000001_00003.c000.snappy.parquet"
        );
        assert_eq!(patched_name("000000_0", 1, Buckets::None), "000000_0-v00000001");
    }

    #[test]
    fn hives_name_of_a_bucket_stays_one() {
        assert_eq!(patched_name("000003_0", 6, Buckets::OfHive), "000003_0_copy_7");
        assert_eq!(patched_name("000003_0_copy_999999.gz", 0, Buckets::OfHive), "000003_0_copy_1.gz");
        assert_eq!([Buckets::OfHive, Buckets::OfSpark].map(|it| it.in_name("000003_0")), [Some(3), Some(0)]);
    }

    #[test]
    fn a_counter_or_a_date_is_no_ending() {
        assert_eq!(endings("a.b.tsv.bz2"), (".tsv", ".bz2"));
        assert_eq!(endings("part-0-1f.c000.gz"), ("", ".gz"));
        assert_eq!(endings("log.2024-01-01"), ("", ""));
    }
}
