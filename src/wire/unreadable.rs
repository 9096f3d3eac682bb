//! A message that cannot be read as a call, and the error that its sender gets.

use bytes::Bytes;
use thrift::protocol::TInputProtocol;

use super::codec::Decoder;
use super::scan::MAX_METHOD_NAME;
use super::{Error, Request, answers};
use crate::error::SqlState;

/// What a client sent in place of a call.
pub struct Unreadable {
    pub error: Error,
    /// Present if the method's name and the sequence number could be read.
    header: Option<Request>,
}

impl Unreadable {
    pub(super) fn new(error: Error, start: &[u8]) -> Box<Self> {
        let name_length =
            start.get(4..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_be_bytes(*bytes));
        let is_sound =
            start.starts_with(&[0x80, 1]) && name_length.is_some_and(|length| length <= MAX_METHOD_NAME);
        let header = is_sound.then(|| Decoder::new(start, 0).read_message_begin().ok()).flatten();
        Box::new(Self { error, header: header.map(Request::from_header) })
    }

    /// An error for the client, if it can be given one.
    pub fn answer(&self) -> Option<Bytes> {
        let (sql_state, setting) = match self.error {
            Error::TooLong(_) => (SqlState::LimitExceeded, " (limits.max_message_size)"),
            Error::Malformed(_) => (SqlState::ProtocolViolation, ""),
            _ => return None,
        };
        let message = format!("spark-dml-proxy refused the call: {}{setting}.", self.error);
        Some(answers::error(self.header.as_ref()?, &sql_state, &message))
    }
}

impl From<Error> for Box<Unreadable> {
    fn from(error: Error) -> Self {
        Self::new(Unreadable { error, header: None })
    }
}
