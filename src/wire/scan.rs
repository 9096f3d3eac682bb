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
    /// Items alternate between the two types: a map's key and value, or a list's one type twice.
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
                // Copying a fixed six bytes avoids a call to memcpy. The bytes past the header are ignored.
                Some(chunk) if self.held_length == 0 => self.held = *chunk,
                _ => self.held[self.held_length..][..taken].copy_from_slice(&input[at..at + taken]),
            }
            self.held_length += taken;
            at += taken;
            if self.held_length < header.length() {
                break None;
            }
            self.header = None;
            self.held_length = 0;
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

    /// A fast path for lists of strings, which are most of a result. Skips the strings that are
    /// whole in `input`, and returns how many bytes they take.
    fn pass_strings(&mut self, input: &[u8]) -> usize {
        let Some(Open::Items { types: [STRING, STRING], left }) = self.open.last_mut() else { return 0 };
        let mut rest = input;
        while *left > 0
            && let Some((length, after)) = rest.split_first_chunk()
            && let Some(after) = after.get(u32::from_be_bytes(*length) as usize..)
        {
            rest = after;
            *left -= 1;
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
    use thrift::protocol::{TBinaryInputProtocol, TInputProtocol, TType};

    use super::super::samples::{self, Sample, any_value, boolean, damaged, fields, list};
    use super::*;

    /// The header of the test messages: the version, the name and the sequence number.
    const HEADER_LENGTH: usize = 15;

    fn message(body: Sample) -> Vec<u8> {
        samples::message(1, "Any", fields([(1, body)]))
    }

    /// Where the thrift crate's reader finds the message's end, or else where it gives up.
    fn end_by_thrift(stream: &[u8]) -> Result<usize, usize> {
        let mut input = TBinaryInputProtocol::new(stream, true);
        let outcome = input.read_message_begin().and_then(|_| input.skip(TType::Struct));
        let position = stream.len() - input.transport.len();
        outcome.map(|()| position).map_err(|_| position)
    }

    /// Whether the byte before `position` is an unknown item type of an empty list, set or map.
    /// The thrift crate refuses that, and Java, which the scanner follows, does not.
    fn is_type_of_no_items(stream: &[u8], position: usize) -> bool {
        let has_size_zero_at = |at: usize| stream.get(at..).is_some_and(|rest| rest.starts_with(&[0; 4]));
        matches!(stream[position - 1], 5 | 7 | 9 | 17..)
            && (has_size_zero_at(position) || has_size_zero_at(position + 1))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        #[test]
        fn the_end_is_found_however_the_bytes_arrive(body in any_value(), step in 1..20_usize) {
            let message = message(body);
            let stream = [message.as_slice(), b"\x80\x01next"].concat();
            let mut scanner = Scanner::new(message.len());
            let mut chunks = stream.chunks(step).enumerate();
            let end = chunks.find_map(|(index, chunk)| scanner.feed(chunk).unwrap().map(|n| index * step + n));
            prop_assert_eq!(end, Some(message.len()));
            prop_assert!(Scanner::new(message.len() - 1).feed(&stream).is_err());
        }

        #[test]
        fn a_damaged_message_ends_where_thrift_ends_it_or_for_neither(
            stream in damaged(any_value().prop_map(|body| message(body).repeat(2)), HEADER_LENGTH),
        ) {
            let end = Scanner::new(1 << 20).feed(&stream).ok().flatten();
            match end_by_thrift(&stream) {
                Err(position) if is_type_of_no_items(&stream, position) => {}
                expected => prop_assert_eq!(end, expected.ok()),
            }
        }
    }

    #[test]
    fn a_map_alternates_between_its_two_types() {
        let mut message = message(boolean(1));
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
        let deep = (0..MAX_DEPTH).fold(boolean(1), |inner, _| list([inner]));
        let deep = message(list([deep]));
        assert!(matches!(Scanner::new(1000).feed(&deep), Err(Error::Malformed(_))));
    }
}
