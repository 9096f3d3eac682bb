//! A client's call: the bytes that came, and the few fields that the proxy acts on.

use bytes::Bytes;
use thrift::protocol::{TMessageIdentifier, TMessageType};

use super::scan::MAX_METHOD_NAME;
use super::value::{Decoder, Value, encode};
use super::{Error, Handle, answers};

const MAX_VALUES: usize = 1000;

/// The methods that the proxy tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    OpenSession,
    CloseSession,
    ExecuteStatement,
    GetOperationStatus,
    CancelOperation,
    CloseOperation,
    GetResultSetMetadata,
    FetchResults,
    GetQueryId,
    GetTables,
    GetColumns,
    Other,
}

const NAMES: [(Method, &str); 11] = [
    (Method::GetOperationStatus, "GetOperationStatus"),
    (Method::FetchResults, "FetchResults"),
    (Method::ExecuteStatement, "ExecuteStatement"),
    (Method::CloseOperation, "CloseOperation"),
    (Method::GetResultSetMetadata, "GetResultSetMetadata"),
    (Method::OpenSession, "OpenSession"),
    (Method::CloseSession, "CloseSession"),
    (Method::CancelOperation, "CancelOperation"),
    (Method::GetQueryId, "GetQueryId"),
    (Method::GetTables, "GetTables"),
    (Method::GetColumns, "GetColumns"),
];

impl Method {
    fn named(name: &str) -> Self {
        NAMES.iter().find(|(_, known)| *known == name).map_or(Self::Other, |(method, _)| *method)
    }

    pub(super) fn name(self) -> &'static str {
        NAMES.iter().find(|(method, _)| *method == self).map_or("", |(_, name)| name)
    }

    /// Whether the request's handle is an operation's, not a session's.
    fn is_on_operation(self) -> bool {
        use Method::*;
        matches!(
            self,
            GetOperationStatus
                | CancelOperation
                | CloseOperation
                | GetResultSetMetadata
                | FetchResults
                | GetQueryId
        )
    }
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    bytes: Bytes,
    header: TMessageIdentifier,
    body: Value,
}

impl Request {
    /// `bytes` must be a whole message, as a [`super::Reader`] gives it.
    pub fn read(bytes: Bytes) -> Result<Self, Error> {
        let mut decoder = Decoder::new(&bytes, MAX_VALUES, false);
        let header = decoder.header()?;
        let method = Method::named(&header.name);
        let body = if method == Method::Other { Value::Struct(Vec::new()) } else { decoder.body()? };
        Ok(Self { method, bytes, header, body })
    }

    pub fn bytes(&self) -> Bytes {
        self.bytes.clone()
    }

    /// Enough of the call to answer it with an error.
    pub fn header_only(&self) -> Self {
        Self::from_header(self.method, self.header.clone())
    }

    fn from_header(method: Method, header: TMessageIdentifier) -> Self {
        Self { method, bytes: Bytes::new(), header, body: Value::Struct(Vec::new()) }
    }

    fn field(&self, id: i16) -> Option<&Value> {
        self.body.at(&[1, id])
    }

    /// The session or operation that the call is about.
    pub fn handle(&self) -> Option<Handle> {
        Handle::read(self.field(1)?)
    }

    /// The handle, if it is an operation's.
    pub fn operation(&self) -> Option<Handle> {
        self.method.is_on_operation().then(|| self.handle())?
    }

    /// The same call about another handle. Every other byte stays, unknown fields included.
    pub fn with_handle(&self, new: Handle) -> Result<Self, Error> {
        let old = self.handle().ok_or(Error::Malformed("no handle"))?;
        let mut bytes = self.bytes.to_vec();
        for (old, new) in [(old.guid, new.guid), (old.secret, new.secret)] {
            if let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
                bytes[at..at + new.len()].copy_from_slice(&new);
            }
        }
        Self::read(bytes.into())
    }

    /// Of `OpenSession`.
    pub fn user(&self) -> Option<&str> {
        self.field(2)?.str()
    }

    /// Of `ExecuteStatement`. It may not be UTF-8.
    pub fn statement(&self) -> Option<&[u8]> {
        self.field(2)?.bytes()
    }

    /// Of `ExecuteStatement`.
    pub fn is_async(&self) -> bool {
        self.method == Method::ExecuteStatement && self.field(4) == Some(&Value::Bool(true))
    }

    /// Of `ExecuteStatement`, in seconds.
    pub fn query_timeout(&self) -> Option<u64> {
        let seconds = self.field(5).filter(|_| self.method == Method::ExecuteStatement)?.integer()?;
        seconds.try_into().ok().filter(|&seconds| seconds > 0)
    }

    /// Of `FetchResults`.
    pub fn fetches_log(&self) -> bool {
        self.method == Method::FetchResults && self.field(4).and_then(Value::integer) == Some(1)
    }

    /// Of `FetchResults`: FETCH_FIRST, or FETCH_PRIOR, which is the same for one batch.
    pub fn rewinds(&self) -> bool {
        matches!(self.field(2).and_then(Value::integer), Some(1 | 4))
    }

    pub(super) fn reply(&self, kind: TMessageType, body: &Value) -> Bytes {
        encode(&self.header.name, kind, self.header.sequence_number, body)
    }
}

/// What a client sent in place of a call.
pub struct Unreadable {
    pub error: Error,
    /// Present if the call's start made sense.
    header: Option<Request>,
}

impl Unreadable {
    pub(super) fn new(error: Error, start: &[u8]) -> Box<Self> {
        let name_length =
            start.get(4..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_be_bytes(*bytes));
        let is_sound =
            start.starts_with(&[0x80, 1]) && name_length.is_some_and(|length| length <= MAX_METHOD_NAME);
        let header = is_sound.then(|| Decoder::new(start, 0, false).header().ok()).flatten();
        let request = |header: TMessageIdentifier| Request::from_header(Method::named(&header.name), header);
        Box::new(Self { error, header: header.map(request) })
    }

    /// An error for the client, if it can be given one.
    pub fn answer(&self) -> Option<Bytes> {
        let (sql_state, setting) = match self.error {
            Error::TooLong(_) => ("54000", " (limits.max_message_size)"),
            Error::Malformed(_) => ("08P01", ""),
            _ => return None,
        };
        let message = format!("spark-dml-proxy refused the call: {}{setting}.", self.error);
        Some(answers::error(self.header.as_ref()?, sql_state, &message))
    }
}

impl From<Error> for Box<Unreadable> {
    fn from(error: Error) -> Self {
        Self::new(Unreadable { error, header: None })
    }
}
