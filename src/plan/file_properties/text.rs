//! The properties of text files: their compression, their extension, and a byte-order mark.

use super::FileProperties;
use crate::format::Sample;
use crate::format::file_names::{Codec, HADOOP_CODECS, endings};
use crate::format::text::BYTE_ORDER_MARK;
use crate::table::{Location, Table};

/// Together they say how Hive's writer compresses a text file, and how its name ends. The last two are old spellings.
const COMPRESSION_KEYS: [&str; 6] = [
    "hive.exec.compress.output",
    "hive.output.file.extension",
    "mapreduce.output.fileoutputformat.compress",
    "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.compress",
    "mapred.output.compression.codec",
];

/// The properties of the text `files`. Only some of the files need to have `samples`.
pub fn of_text(table: &Table, files: &[Location], samples: &[Sample]) -> FileProperties {
    let mut properties = FileProperties::default();
    let marked = samples.iter().filter(|sample| sample.head == BYTE_ORDER_MARK);
    properties.files_with_bom = marked.map(|sample| sample.file.clone()).collect();
    let Some((extension, mut compressed)) =
        properties.first_of("endings", files.iter().map(|file| endings(file.name())))
    else {
        return properties;
    };
    if let Some(own) = table.option("compression").or(table.option("codec")).filter(|_| !table.is_hive()) {
        compressed = Codec::named(own).map_or("", |codec| codec.ending);
    }
    let class = Codec::with_ending(compressed).map(|codec| codec.class);
    // Hadoop's and Hive's own files may turn these on, which SET does not show.
    for key in ["hive.exec.compress.output", "mapreduce.output.fileoutputformat.compress"] {
        properties.set(key, &class.is_some().to_string(), None);
    }
    if let Some(class) = class {
        let class = format!("{HADOOP_CODECS}{class}");
        properties.set("mapreduce.output.fileoutputformat.compress.codec", &class, None);
    }
    if !extension.is_empty() {
        properties.set("hive.output.file.extension", &format!("{extension}{compressed}"), None);
    }
    let sparks = if table.format() == "text" { "txt" } else { table.format() };
    if !table.is_hive() && extension.strip_prefix('.') != Some(sparks) {
        properties.changes_without_writer.push(format!("the new files' names end in .{sparks}{compressed}"));
    }
    properties
}

/// Leaves both the compression and the ending to a session that has chosen otherwise for either. Readers take the
/// codec from the ending, so a mix of both choices would give a file that cannot be read.
pub fn yield_compression<'s>(properties: &mut FileProperties, of_session: impl Fn(&str) -> Option<&'s str>) {
    let is_ours =
        |key: &str, value: &str| properties.settings.iter().any(|it| it.key == key && it.value == value);
    if COMPRESSION_KEYS.iter().any(|key| of_session(key).is_some_and(|value| !is_ours(key, value))) {
        properties.settings.retain(|it| !COMPRESSION_KEYS.contains(&it.key));
    }
}
