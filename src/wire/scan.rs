//! Finds the end of a Thrift binary message in a stream, without keeping or allocating for it.

use super::Error;

pub const MAX_DEPTH: usize = 64;
pub const MAX_METHOD_NAME: u32 = 256;

const STOP: u8 = 0;
const STRING: u8 = 11;
const STRUCT: u8 = 12;
const MAP: u8 = 13;
const SET: u8 = 14;
const LIST: u8 = 15;

/// The few bytes that say what follows.
#[derive(Clone, Copy, Debug)]
enum Header {
    Version,
    NameLength,
    FieldType,
    StringLength,
    List,
    Map,
}

impl Header {
    fn length(self) -> usize {
        match self {
            Self::FieldType => 1,
            Self::Version | Self::NameLength | Self::StringLength => 4,
            Self::List => 5,
            Self::Map => 6,
        }
    }
}

#[derive(Debug)]
enum Open {
    Struct,
    /// A list alternates between two equal types, and a map between its key's and its value's.
    Items {
        types: [u8; 2],
        left: u64,
    },
}

#[derive(Debug)]
pub struct Scanner {
    open: Vec<Open>,
    /// Bytes to pass over before the next header.
    skip: u64,
    header: Option<Header>,
    held: [u8; 6],
    held_length: usize,
    seen: u64,
    limit: usize,
}

impl Scanner {
    /// A scanner for one message of at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self {
            open: Vec::with_capacity(8),
            skip: 0,
            header: Some(Header::Version),
            held: [0; 6],
            held_length: 0,
            seen: 0,
            limit,
        }
    }

    /// Takes the next bytes. If the message ends in them, returns how many belong to it.
    pub fn feed(&mut self, input: &[u8]) -> Result<Option<usize>, Error> {
        let mut at = 0;
        let end = loop {
            if self.seen + at as u64 + self.skip > self.limit as u64 {
                return Err(Error::TooLong(self.limit));
            }
            let skipped = self.skip.min((input.len() - at) as u64);
            at += skipped as usize;
            self.skip -= skipped;
            if self.skip > 0 {
                break None;
            }
            let Some(header) = self.header else {
                if self.open.is_empty() {
                    break Some(at);
                }
                at += self.pass_strings(&input[at..]);
                self.next_item()?;
                continue;
            };
            let taken = (header.length() - self.held_length).min(input.len() - at);
            match input[at..].first_chunk() {
                // A copy of a fixed length needs no call. What follows the header is not read.
                Some(chunk) if self.held_length == 0 => self.held = *chunk,
                _ => self.held[self.held_length..][..taken].copy_from_slice(&input[at..at + taken]),
            }
            self.held_length += taken;
            at += taken;
            if self.held_length < header.length() {
                break None;
            }
            (self.header, self.held_length) = (None, 0);
            self.read(header)?;
        };
        self.seen += at as u64;
        Ok(end)
    }

    fn read(&mut self, header: Header) -> Result<(), Error> {
        let held = self.held;
        let size = |at: usize| {
            let size = i32::from_be_bytes([held[at], held[at + 1], held[at + 2], held[at + 3]]);
            u32::try_from(size).map_err(|_| Error::Malformed("a negative length"))
        };
        match header {
            Header::Version if held[..2] == [0x80, 0x01] => self.header = Some(Header::NameLength),
            Header::Version => return Err(Error::Malformed("not a Thrift binary message")),
            Header::NameLength if size(0)? > MAX_METHOD_NAME => {
                return Err(Error::Malformed("a method's name"));
            }
            Header::NameLength => {
                // The sequence number follows the name.
                self.skip = u64::from(size(0)?) + 4;
                self.enter(Open::Struct)?;
            }
            Header::FieldType if held[0] == STOP => drop(self.open.pop()),
            Header::FieldType => {
                self.skip = 2;
                self.begin(held[0])?;
            }
            Header::StringLength => self.skip = size(0)?.into(),
            Header::List => match width(held[0]) {
                Some(width) => self.skip = width * u64::from(size(1)?),
                None => self.enter(Open::Items { types: [held[0]; 2], left: size(1)?.into() })?,
            },
            Header::Map => {
                self.enter(Open::Items { types: [held[0], held[1]], left: 2 * u64::from(size(2)?) })?
            }
        }
        Ok(())
    }

    /// Most of a result is lists of strings. Returns the length of those that `input` has whole.
    fn pass_strings(&mut self, input: &[u8]) -> usize {
        let Some(Open::Items { types: [STRING, STRING], left }) = self.open.last_mut() else { return 0 };
        let mut rest = input;
        while *left > 0
            && let Some((length, after)) = rest.split_first_chunk()
            && let Some(after) = after.get(u32::from_be_bytes(*length) as usize..)
        {
            (rest, *left) = (after, *left - 1);
        }
        input.len() - rest.len()
    }

    fn next_item(&mut self) -> Result<(), Error> {
        match self.open.last_mut() {
            Some(Open::Items { left: 0, .. }) | None => drop(self.open.pop()),
            Some(Open::Items { types, left }) => {
                let kind = types[(*left % 2) as usize];
                *left -= 1;
                self.begin(kind)?;
            }
            Some(Open::Struct) => self.header = Some(Header::FieldType),
        }
        Ok(())
    }

    fn begin(&mut self, kind: u8) -> Result<(), Error> {
        match kind {
            STRING => self.header = Some(Header::StringLength),
            STRUCT => self.enter(Open::Struct)?,
            MAP => self.header = Some(Header::Map),
            SET | LIST => self.header = Some(Header::List),
            _ => self.skip += width(kind).ok_or(Error::Malformed("an unknown type"))?,
        }
        Ok(())
    }

    fn enter(&mut self, open: Open) -> Result<(), Error> {
        if self.open.len() == MAX_DEPTH {
            return Err(Error::Malformed("nested too deeply"));
        }
        if matches!(open, Open::Items { left, .. } if left > self.limit as u64) {
            return Err(Error::TooLong(self.limit));
        }
        self.open.push(open);
        Ok(())
    }
}

fn width(kind: u8) -> Option<u64> {
    match kind {
        2 | 3 => Some(1),
        6 => Some(2),
        8 => Some(4),
        4 | 10 => Some(8),
        16 => Some(16),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use thrift::protocol::{TMessageType, TType};

    use super::super::value::{Value, encode};
    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::Bool),
            any::<i32>().prop_map(Value::I32),
            any::<i64>().prop_map(Value::I64),
            any::<Vec<u8>>().prop_map(Value::Bytes),
        ];
        leaf.prop_recursive(4, 40, 5, |inner| {
            prop_oneof![
                (inner.clone(), 0..4_usize).prop_map(|(item, n)| Value::List(item.kind(), vec![item; n])),
                prop::collection::vec((1..9_i16, inner), 0..5).prop_map(Value::Struct),
            ]
        })
    }

    fn message(body: Value) -> Vec<u8> {
        encode("Any", TMessageType::Call, 7, &Value::Struct(vec![(1, body)])).to_vec()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_end_is_found_however_the_bytes_arrive(body in value(), step in 1..20_usize) {
            let message = message(body);
            let stream = [message.as_slice(), b"\x80\x01next"].concat();
            let mut scanner = Scanner::new(message.len());
            let mut chunks = stream.chunks(step).enumerate();
            let end = chunks.find_map(|(index, chunk)| scanner.feed(chunk).unwrap().map(|n| index * step + n));
            prop_assert_eq!(end, Some(message.len()));
            prop_assert!(Scanner::new(message.len() - 1).feed(&stream).is_err());
        }

        #[test]
        fn a_damaged_message_never_ends_past_its_bytes(body in value(), at: prop::sample::Index, byte: u8) {
            let mut message = message(body);
            *at.get_mut(&mut message) = byte;
            if let Ok(Some(end)) = Scanner::new(1 << 20).feed(&message) {
                prop_assert!(end <= message.len());
            }
        }
    }

    #[test]
    fn a_map_alternates_between_its_two_types() {
        let mut message = message(Value::Bool(true));
        message.pop();
        message.extend(b"\x0d\0\x04\x0b\x08\0\0\0\x02\0\0\0\x01a\0\0\0\x05\0\0\0\0\0\0\0\x06\0");
        assert_eq!(Scanner::new(100).feed(&message).unwrap(), Some(message.len()));
    }

    #[test]
    fn a_declared_length_or_depth_past_the_limit_fails_at_once() {
        let start = b"\x80\x01\0\x01\0\0\0\x01m\0\0\0\0";
        for field in [&b"\x0b\0\x01\x7f\0\0\0"[..], b"\x0f\0\x01\x0c\x7f\0\0\0"] {
            assert!(matches!(Scanner::new(1000).feed(&[start, field].concat()), Err(Error::TooLong(1000))));
        }
        let deep = (0..MAX_DEPTH).fold(Value::Bool(true), |inner, _| Value::List(inner.kind(), vec![inner]));
        let deep = message(Value::List(TType::List, vec![deep]));
        assert!(matches!(Scanner::new(1000).feed(&deep), Err(Error::Malformed(_))));
    }
}
