//! The form of ORC files.

use super::{Form, Sample, Shape};
use crate::table::{Field, Table};

/// By their numbers in a postscript.
const CODECS: [&str; 7] = ["none", "zlib", "snappy", "lzo", "lz4", "zstd", "brotli"];
const CODEC_FIELD: u64 = 2;

/// `columns` are those of all the files together.
pub fn form(table: &Table, samples: &[Sample], columns: &[Field], is_by_position: bool) -> Form {
    let mut form = Form::default();
    if let Some(codec) = form.first_of("codecs", samples.iter().filter_map(|sample| codec(&sample.tail))) {
        form.set("spark.sql.orc.compression.codec", codec, None);
    }
    if columns.is_empty() {
        return form;
    }
    let declared: Vec<_> = table.data_columns().map(|column| column.name.clone()).collect();
    let is_numbered = columns.iter().enumerate().all(|(index, column)| number(column) == Some(index));
    let named = with_declared_names(table, columns, is_by_position);
    let mut shape = Shape::of(table, &named, &mut form);
    if is_numbered {
        // Spark reads a file by position only if each of its columns has such a name.
        shape.number_columns(table);
    } else if is_by_position
        || columns.iter().any(|column| number(column).is_some_and(|at| at < declared.len()))
    {
        if !columns.iter().map(|column| &column.name).eq(&declared) {
            form.change("columns that are read by position get the table's names");
        }
        return form;
    }
    shape.keep_in(&mut form, table);
    form
}

/// Hive before 2.0 names a file's columns `_col0`, `_col1` and so on.
pub fn with_declared_names(table: &Table, columns: &[Field], is_by_position: bool) -> Vec<Field> {
    let rename = |(index, column): (usize, &Field)| {
        let declared =
            number(column).or(is_by_position.then_some(index)).and_then(|at| table.data_columns().nth(at));
        Field { name: declared.map_or(&column.name, |it| &it.name).clone(), ty: column.ty.clone() }
    };
    columns.iter().enumerate().map(rename).collect()
}

fn number(column: &Field) -> Option<usize> {
    column.name.strip_prefix("_col")?.parse().ok()
}

/// The postscript is a Protocol Buffers message, which starts with numbers, and its length is the file's last byte.
fn codec(tail: &[u8]) -> Option<&'static str> {
    let (length, before) = tail.split_last()?;
    let mut bytes = before.get(before.len().checked_sub(usize::from(*length))?..)?.iter();
    let mut next_number = || {
        let (mut number, mut shift) = (0_u64, 0);
        loop {
            let byte = bytes.next()?;
            number |= u64::from(byte & 0x7F).checked_shl(shift)?;
            if byte & 0x80 == 0 {
                return Some(number);
            }
            shift += 7;
        }
    };
    loop {
        match (next_number()?, next_number()?) {
            (tag, codec) if tag == CODEC_FIELD << 3 => {
                return CODECS.get(usize::try_from(codec).ok()?).copied();
            }
            (tag, _) if tag >> 3 > CODEC_FIELD => return Some(CODECS[0]),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::codec;

    #[test]
    fn the_codec_follows_the_footers_length_unless_there_is_none() {
        assert_eq!(codec(b"rows\x08\xAC\x02\x10\x05\x18\x01\x07"), Some("zstd"));
        assert_eq!(codec(b"rows\x08\x01\x18\x01\x04"), Some("none"));
        assert_eq!([codec(b""), codec(b"\x08\xFF\x02"), codec(b"\x09"), codec(&[0xFF; 256])], [None; 4]);
    }
}
