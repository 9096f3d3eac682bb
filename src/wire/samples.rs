//! Thrift's binary encoding spelled out, so that tests can build any message, valid or not.

use proptest::prelude::*;
use proptest::sample::Index;

const STRUCT: u8 = 12;

/// An encoded value, with the byte that stands for its type.
#[derive(Clone, Debug)]
pub struct Sample {
    pub kind: u8,
    pub bytes: Vec<u8>,
}

pub fn boolean(byte: u8) -> Sample {
    Sample { kind: 2, bytes: vec![byte] }
}

pub fn short(value: i16) -> Sample {
    Sample { kind: 6, bytes: value.to_be_bytes().into() }
}

pub fn int(value: i32) -> Sample {
    Sample { kind: 8, bytes: value.to_be_bytes().into() }
}

pub fn long(value: i64) -> Sample {
    Sample { kind: 10, bytes: value.to_be_bytes().into() }
}

pub fn bytes(value: impl AsRef<[u8]>) -> Sample {
    let value = value.as_ref();
    Sample { kind: 11, bytes: [&(value.len() as u32).to_be_bytes(), value].concat() }
}

pub fn fields(fields: impl IntoIterator<Item = (i16, Sample)>) -> Sample {
    let field = |(id, value): (i16, Sample)| [&[value.kind][..], &id.to_be_bytes(), &value.bytes].concat();
    Sample { kind: STRUCT, bytes: fields.into_iter().flat_map(field).chain([0]).collect() }
}

/// An empty list is encoded as a list of structs.
pub fn list(items: impl AsRef<[Sample]>) -> Sample {
    let items = items.as_ref();
    let mut bytes = vec![items.first().map_or(STRUCT, |item| item.kind)];
    bytes.extend((items.len() as u32).to_be_bytes());
    bytes.extend(items.iter().flat_map(|item| &item.bytes));
    Sample { kind: 15, bytes }
}

/// `count` times the same entry.
pub fn map(key: Sample, value: Sample, count: usize) -> Sample {
    let entries = [key.bytes, value.bytes].concat().repeat(count);
    Sample {
        kind: 13,
        bytes: [&[key.kind, value.kind][..], &(count as u32).to_be_bytes(), &entries].concat(),
    }
}

/// `kind` is 1 for a call, 2 for a reply and 3 for an exception. The sequence number is 7.
pub fn message(kind: u8, method: &str, body: Sample) -> Vec<u8> {
    [vec![0x80, 1, 0, kind], bytes(method).bytes, int(7).bytes, body.bytes].concat()
}

/// Values of every type, nested a few levels deep.
pub fn any_value() -> impl Strategy<Value = Sample> {
    let fixed_widths = vec![(2, 1), (3, 1), (4, 8), (6, 2), (8, 4), (10, 8), (16, 16)];
    let leaf = prop_oneof![
        (prop::sample::select(fixed_widths), any::<[u8; 16]>())
            .prop_map(|((kind, width), random)| Sample { kind, bytes: random[..width].into() }),
        prop::collection::vec(any::<u8>(), 0..20).prop_map(bytes),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            // A set is encoded like a list.
            (inner.clone(), 0..4_usize, 14..=15_u8)
                .prop_map(|(item, count, kind)| Sample { kind, ..list(vec![item; count]) }),
            (inner.clone(), inner.clone(), 0..3_usize).prop_map(|(key, value, count)| map(key, value, count)),
            prop::collection::vec((1..9_i16, inner), 0..5).prop_map(fields),
        ]
    })
}

/// Replaces one byte past the first `intact`, mostly by a small one that could be a type or a length.
pub fn damaged(original: impl Strategy<Value = Vec<u8>>, intact: usize) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![3 => 0..18_u8, 1 => any::<u8>()];
    (original, any::<Index>(), byte).prop_map(move |(mut bytes, at, byte)| {
        *at.get_mut(&mut bytes[intact..]) = byte;
        bytes
    })
}
