//! The header of an Avro file.

use std::collections::BTreeMap;

use serde_json::Value;

use super::bytes::{signed_varint, take};
use super::calendar::{WriterMarks, is_spark_key};
use crate::table::{Field, Type};

const MAGIC: &[u8] = b"Obj\x01";
const SCHEMA: &str = "avro.schema";
const CODEC: &str = "avro.codec";
/// Limits on an expanded schema. A record may be reused by name many times, and may even contain itself.
const MAX_TYPES: usize = 100_000;
const MAX_NAME_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub struct Header {
    metadata: BTreeMap<String, String>,
    pub columns: Vec<Field>,
}

impl Header {
    /// `head` is the start of a file.
    pub fn read(head: &[u8]) -> Option<Self> {
        let metadata = metadata(head.strip_prefix(MAGIC)?)?;
        let Type::Struct(columns) = read_schema(metadata.get(SCHEMA)?)? else { return None };
        Some(Self { metadata, columns })
    }

    /// Avro's name for it, which is `null` for no compression.
    pub fn codec(&self) -> &str {
        self.metadata.get(CODEC).map_or("null", String::as_str)
    }

    /// `unit` is `millis` or `micros`.
    pub fn has_timestamps_in(&self, unit: &str) -> bool {
        self.metadata.get(SCHEMA).is_some_and(|schema| schema.contains(&format!("timestamp-{unit}\"")))
    }

    /// The metadata keys that neither Avro nor Spark writes.
    pub fn foreign_keys(&self) -> impl Iterator<Item = &String> {
        self.metadata.keys().filter(|key| !key.starts_with("avro.") && !is_spark_key(key))
    }

    pub fn marks(&self) -> WriterMarks<'_> {
        WriterMarks { metadata: &self.metadata, may_be_hybrid: false }
    }
}

/// The type that an Avro schema describes.
pub fn read_schema(json: &str) -> Option<Type> {
    Types::default().read(&serde_json::from_str(json).ok()?, 0)
}

/// A map comes in blocks, each after its count. A negative count is followed by the block's size.
fn metadata(mut bytes: &[u8]) -> Option<BTreeMap<String, String>> {
    let text = |bytes: &mut &[u8]| {
        let length = signed_varint(bytes)?.try_into().ok()?;
        take(bytes, length).map(|text| String::from_utf8_lossy(text).into_owned())
    };
    let mut metadata = BTreeMap::new();
    loop {
        let count = match signed_varint(&mut bytes)? {
            0 => return Some(metadata),
            count @ ..0 => signed_varint(&mut bytes).and(count.checked_neg())?,
            count => count,
        };
        for _ in 0..count {
            metadata.insert(text(&mut bytes)?, text(&mut bytes)?);
        }
    }
}

/// Turns an Avro schema into Spark's types, and counts its work so that a recursive or huge schema ends.
#[derive(Default)]
struct Types<'s> {
    named: BTreeMap<&'s str, &'s Value>,
    count: usize,
    name_bytes: usize,
}

impl<'s> Types<'s> {
    fn copy(&mut self, name: &str) -> Option<String> {
        self.name_bytes += name.len();
        (self.name_bytes <= MAX_NAME_BYTES).then(|| name.into())
    }

    fn read(&mut self, schema: &'s Value, depth: usize) -> Option<Type> {
        self.count += 1;
        if depth > MAX_DEPTH || self.count > MAX_TYPES {
            return None;
        }
        let short = |name: &'s str| name.rsplit('.').next().unwrap_or(name);
        let atom = |name: &str| Some(Type::Atom(name.into()));
        match schema {
            Value::String(name) => match (name.as_str(), self.named.get(short(name))) {
                (_, Some(named)) => self.read(named, depth + 1),
                ("null", _) => atom("void"),
                ("long", _) => atom("bigint"),
                ("bytes", _) => atom("binary"),
                (name, _) => self.copy(name).map(Type::Atom),
            },
            Value::Array(choices) => match &Vec::from_iter(choices.iter().filter(|it| *it != "null"))[..] {
                [] => atom("void"),
                [only] => self.read(only, depth + 1),
                several if several.iter().all(|it| *it == "int" || *it == "long") => atom("bigint"),
                several if several.iter().all(|it| *it == "float" || *it == "double") => atom("double"),
                several => {
                    let member = |(index, choice): (usize, &&'s Value)| {
                        Some(Field { name: format!("member{index}"), ty: self.read(choice, depth + 1)? })
                    };
                    several.iter().enumerate().map(member).collect::<Option<_>>().map(Type::Struct)
                }
            },
            _ => {
                self.named.extend(schema["name"].as_str().map(|name| (short(name), schema)));
                match (schema["logicalType"].as_str(), schema["type"].as_str()) {
                    (Some("decimal"), _) => atom(&format!(
                        "decimal({},{})",
                        schema["precision"].as_u64().unwrap_or(0),
                        schema["scale"].as_u64().unwrap_or(0)
                    )),
                    (Some("date"), _) => atom("date"),
                    (Some("timestamp-millis" | "timestamp-micros"), _) => atom("timestamp"),
                    (Some("local-timestamp-millis" | "local-timestamp-micros"), _) => atom("timestamp_ntz"),
                    (_, Some("array")) => Some(Type::Array(self.read(&schema["items"], depth + 1)?.into())),
                    (_, Some("map")) => Some(Type::Map(
                        atom("string")?.into(),
                        self.read(&schema["values"], depth + 1)?.into(),
                    )),
                    (_, Some("record")) => {
                        let field = |field: &'s Value| {
                            Some(Field {
                                name: self.copy(field["name"].as_str()?)?,
                                ty: self.read(&field["type"], depth + 1)?,
                            })
                        };
                        schema["fields"]
                            .as_array()?
                            .iter()
                            .map(field)
                            .collect::<Option<_>>()
                            .map(Type::Struct)
                    }
                    (_, Some("enum")) => atom("enum"),
                    (_, Some("fixed")) => atom("binary"),
                    _ => self.read(schema.get("type")?, depth + 1),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(schema: &str) -> Option<String> {
        read_schema(schema).map(|ty| ty.spelled())
    }

    #[test]
    fn a_long_name_is_not_copied_without_end() {
        let name = "n".repeat(100_000);
        let record =
            format!(r#"{{"type": "record", "name": "P", "fields": [{{"name": "{name}", "type": "int"}}]}}"#);
        let used = |times| {
            let again = r#", {"name": "b", "type": "P"}"#.repeat(times);
            read(&format!(r#"{{"type": "record", "fields": [{{"name": "a", "type": {record}}}{again}]}}"#))
        };
        assert!(used(2).is_some() && used(1000).is_none());
    }

    #[test]
    fn a_record_can_be_used_again_by_its_name_but_not_inside_itself() {
        let point =
            r#"{"type": "record", "name": "a.P", "fields": [{"name": "x", "type": ["null", "long"]}]}"#;
        let line = format!(
            r#"{{"type": "record", "name": "L", "fields": [{{"name": "a", "type": {point}}}, {{"name": "b", "type": "P"}}]}}"#
        );
        assert_eq!(read(&line).unwrap(), "struct<`a`: struct<`x`: bigint>, `b`: struct<`x`: bigint>>");
        assert_eq!(
            read(r#"{"type": "record", "name": "N", "fields": [{"name": "next", "type": "N"}]}"#),
            None
        );
    }
}
