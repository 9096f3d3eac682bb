//! Reads the rows of `DESCRIBE EXTENDED`.

use std::collections::BTreeMap;

use super::{Rows, Version, cell};
use crate::table::{Location, REDACTED, Storage};

/// Name and value pairs, under the heading that they follow. Columns come first, under "".
pub(super) struct Description(BTreeMap<String, Vec<Line>>);

pub(super) struct Line {
    pub name: String,
    pub value: String,
    pub comment: String,
}

/// The options in a line such as `[a=1, b=2]`, under the keys that SHOW TBLPROPERTIES gives them.
///
/// The line has no escapes, so a value that holds `, b=` adds an option that does not exist. Such a value cannot hide a
/// real option, because a key that comes twice counts as redacted.
pub(super) fn options(line: &str) -> BTreeMap<String, String> {
    let inside = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')).unwrap_or_default();
    let mut options = BTreeMap::new();
    for (key, value) in inside.split(", ").filter_map(|pair| pair.split_once('=')) {
        options
            .entry(format!("option.{key}"))
            .and_modify(|first| *first = REDACTED.into())
            .or_insert(value.into());
    }
    options
}

/// For a line such as `{numRows=3, COLUMN_STATS_ACCURATE={"BASIC_STATS":"true"}}`. Spark's own writes leave a count of
/// 0, which Hive does not go by.
fn has_hive_count(parameters: &str) -> bool {
    let rows = parameters.split_once("numRows=").map(|(_, rest)| rest);
    let is_accurate =
        [r#""BASIC_STATS":"true""#, "COLUMN_STATS_ACCURATE=true"].iter().any(|it| parameters.contains(it));
    is_accurate && rows.is_some_and(|rows| !rows.starts_with(['0', '-']))
}

impl Description {
    pub fn new(rows: &Rows) -> Self {
        let mut sections = BTreeMap::<String, Vec<Line>>::new();
        let mut heading = "";
        for row in rows {
            match (cell(row, 0), cell(row, 1)) {
                ("", "") | ("# col_name", "data_type") => {}
                (name, "") if name.starts_with("# ") => heading = name,
                (name, value) => {
                    let line = Line { name: name.into(), value: value.into(), comment: cell(row, 2).into() };
                    sections.entry(heading.into()).or_default().push(line);
                }
            }
        }
        Self(sections)
    }

    pub fn section(&self, heading: &str) -> &[Line] {
        self.0.get(heading).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, heading: &str, name: &str) -> Option<&str> {
        self.section(heading).iter().find(|line| line.name == name).map(|line| line.value.as_str())
    }

    pub fn storage(&self, heading: &str, version: Version) -> Storage {
        let get = |name| self.get(heading, name).unwrap_or_default();
        let read = if version.describes_uris() { Location::from_uri } else { Location::parse };
        Storage {
            location: read(get("Location")),
            serde: get("Serde Library").into(),
            input_format: get("InputFormat").into(),
            options: get("Storage Properties").into(),
            has_row_count: get("Partition Statistics").ends_with(" rows"),
            has_hive_count: has_hive_count(get("Partition Parameters")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_options_value_cannot_stand_in_for_another_option() {
        let found = options("[mode=DROPMALFORMED, sep=,, nullValue=a, mode=PERMISSIVE]");
        assert_eq!((found["option.mode"].as_str(), found["option.sep"].as_str()), (REDACTED, ","));
    }
}
