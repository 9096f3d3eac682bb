//! A Parquet file without rows, from which Spark reads a schema with field ids. SQL has no syntax for field ids.

use std::sync::Arc;

use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::{Value, json};

use crate::table::{Field, Type};

/// Spark takes a file's schema from this key, if it has it.
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";

pub fn schema_file<'a>(columns: impl Iterator<Item = (&'a Field, Option<i32>)>) -> Option<Vec<u8>> {
    let schema = KeyValue::new(SPARK_SCHEMA.into(), fields(columns).to_string());
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![schema])).build();
    let unused = parse_message_type("message seed { optional int32 unused; }").ok()?;
    SerializedFileWriter::new(Vec::new(), Arc::new(unused), Arc::new(properties)).ok()?.into_inner().ok()
}

fn fields<'a>(fields: impl Iterator<Item = (&'a Field, Option<i32>)>) -> Value {
    let one = |(Field { name, ty }, id): (&Field, Option<i32>)| {
        let metadata = id.map_or(json!({}), |id| json!({ "parquet.field.id": id }));
        json!({ "name": name, "type": data_type(ty), "nullable": true, "metadata": metadata })
    };
    json!({ "type": "struct", "fields": fields.map(one).collect::<Vec<_>>() })
}

fn data_type(ty: &Type) -> Value {
    match ty {
        Type::Struct(parts) => fields(parts.iter().map(|field| (field, None))),
        Type::Array(element) => {
            json!({ "type": "array", "elementType": data_type(element), "containsNull": true })
        }
        Type::Map(key, value) => {
            json!({ "type": "map", "keyType": data_type(key), "valueType": data_type(value), "valueContainsNull": true })
        }
        Type::Atom(text) => json!(match ty.family() {
            "tinyint" => "byte",
            "smallint" => "short",
            "int" => "integer",
            "bigint" => "long",
            _ if ty.is_text() => "string",
            _ => text,
        }),
    }
}
