//! Spark's replies, as far as the proxy reads them.

use thrift::protocol::{TInputProtocol, TMessageType, TSerializable};

use super::codec::{Decoder, RESPONSE_FIELD};
use super::{Error, Handle, Method, OperationHandle, tcli};

const MAX_VALUES: usize = 1_000_000;

#[derive(Debug, PartialEq, Eq)]
pub enum Status<'a> {
    Success,
    Error { sql_state: Option<&'a str>, message: &'a str },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationState {
    /// Includes an operation that waits to start.
    Running,
    Finished,
    /// Includes an operation that was closed or timed out.
    Canceled,
    Error,
}

pub struct Response(Body);

enum Body {
    Exception(tcli::ApplicationException),
    OpenSession(tcli::OpenSessionResponse),
    Operation(tcli::OperationResponse),
    OperationStatus(tcli::GetOperationStatusResponse),
    FetchResults(tcli::FetchResultsResponse),
    Other(tcli::StatusResponse),
}

impl Response {
    /// `bytes` is one whole message. The method's name in it says which response it holds.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        fn response<T: TSerializable + Default>(mut decoder: Decoder<'_>) -> Result<T, Error> {
            Ok(decoder.body(RESPONSE_FIELD)?.unwrap_or_default())
        }
        let mut decoder = Decoder::new(bytes, MAX_VALUES);
        let header = decoder.read_message_begin()?;
        Ok(Self(match Method::named(&header.name) {
            _ if header.message_type == TMessageType::Exception => {
                Body::Exception(TSerializable::read_from_in_protocol(&mut decoder)?)
            }
            Method::OpenSession => Body::OpenSession(response(decoder)?),
            Method::ExecuteStatement | Method::GetTables | Method::GetColumns => {
                Body::Operation(response(decoder)?)
            }
            Method::GetOperationStatus => Body::OperationStatus(response(decoder)?),
            Method::FetchResults => Body::FetchResults(response(decoder)?),
            _ => Body::Other(response(decoder)?),
        }))
    }

    /// A status that is missing or unknown counts as an error.
    pub fn status(&self) -> Status<'_> {
        use tcli::StatusCode as Code;
        let status = match &self.0 {
            Body::Exception(exception) => {
                return Status::Error {
                    sql_state: None,
                    message: utf8(&exception.message).unwrap_or_default(),
                };
            }
            Body::OpenSession(response) => &response.status,
            Body::Operation(response) => &response.status,
            Body::OperationStatus(response) => &response.status,
            Body::FetchResults(response) => &response.status,
            Body::Other(response) => &response.status,
        };
        let Some(status) = status else { return Status::Error { sql_state: None, message: "" } };
        match status.code {
            Some(Code::SUCCESS | Code::SUCCESS_WITH_INFO | Code::STILL_EXECUTING) => Status::Success,
            _ => Status::Error {
                sql_state: utf8(&status.sql_state),
                message: utf8(&status.error_message).unwrap_or_default(),
            },
        }
    }

    /// The session that `OpenSession` opened.
    pub fn session(&self) -> Option<Handle> {
        let Body::OpenSession(response) = &self.0 else { return None };
        Handle::from_wire(&response.session.as_ref()?.id)
    }

    /// Whether the protocol version that `OpenSession` agreed on gives results in columns.
    pub fn is_columnar(&self) -> bool {
        let Body::OpenSession(response) = &self.0 else { return true };
        response.server_protocol.is_none_or(|version| version >= tcli::ProtocolVersion::V6)
    }

    /// The operation that `ExecuteStatement`, `GetTables` or `GetColumns` started.
    pub fn operation(&self) -> Option<OperationHandle> {
        let Body::Operation(response) = &self.0 else { return None };
        OperationHandle::from_wire(response.operation.as_ref()?)
    }

    /// What `GetOperationStatus` reports. A state that is missing or unknown counts as an error.
    pub fn operation_state(&self) -> OperationState {
        use tcli::OperationState as State;
        let Body::OperationStatus(response) = &self.0 else { return OperationState::Error };
        match response.state {
            Some(State::INITIALIZED | State::RUNNING | State::PENDING) => OperationState::Running,
            Some(State::FINISHED) => OperationState::Finished,
            Some(State::CANCELED | State::CLOSED | State::TIMED_OUT) => OperationState::Canceled,
            _ => OperationState::Error,
        }
    }

    /// The SQLSTATE and the message that `GetOperationStatus` reports.
    pub fn operation_error(&self) -> (Option<&str>, Option<&str>) {
        let Body::OperationStatus(response) = &self.0 else { return (None, None) };
        (utf8(&response.sql_state), utf8(&response.error_message))
    }

    /// Whether `FetchResults` gave no rows, which means that the client has them all.
    pub fn is_empty_batch(&self) -> bool {
        self.status() == Status::Success && self.rows().is_empty()
    }

    /// Whether the rows that `FetchResults` gave come in columns.
    pub fn has_columns(&self) -> bool {
        self.row_set().is_some_and(|set| set.columns.as_ref().is_some_and(|columns| !columns.is_empty()))
    }

    pub fn has_binary_column(&self) -> bool {
        let columns = self.row_set().and_then(|set| set.columns.as_ref());
        columns.into_iter().flatten().any(|column| matches!(column, tcli::Column::Bytes(_)))
    }

    /// The rows that `FetchResults` gave, in either layout, as text.
    pub fn rows(&self) -> Vec<Vec<Option<String>>> {
        let Some(set) = self.row_set() else { return Vec::new() };
        let columns: Vec<_> = set.columns.iter().flatten().map(column_texts).collect();
        let Some(height) = columns.iter().map(Vec::len).min() else {
            let row_texts = |row: &tcli::Row| row.cells.iter().flatten().map(cell_text).collect();
            return set.rows.iter().flatten().map(row_texts).collect();
        };
        (0..height).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect()
    }

    fn row_set(&self) -> Option<&tcli::RowSet> {
        let Body::FetchResults(response) = &self.0 else { return None };
        response.results.as_ref()
    }
}

fn utf8(bytes: &Option<Vec<u8>>) -> Option<&str> {
    std::str::from_utf8(bytes.as_ref()?).ok()
}

fn column_texts(column: &tcli::Column) -> Vec<Option<String>> {
    fn texts<T>(
        values: &Option<Vec<T>>,
        nulls: &Option<Vec<u8>>,
        text: impl Fn(&T) -> String,
    ) -> Vec<Option<String>> {
        let nulls = nulls.as_deref().unwrap_or_default();
        let is_null = |row: usize| nulls.get(row / 8).is_some_and(|byte| byte >> (row % 8) & 1 == 1);
        values.iter().flatten().enumerate().map(|(row, value)| (!is_null(row)).then(|| text(value))).collect()
    }
    match column {
        tcli::Column::Boolean(column) => texts(&column.values, &column.nulls, ToString::to_string),
        tcli::Column::Tinyint(column) => texts(&column.values, &column.nulls, ToString::to_string),
        tcli::Column::Smallint(column) => texts(&column.values, &column.nulls, ToString::to_string),
        tcli::Column::Integer(column) => texts(&column.values, &column.nulls, ToString::to_string),
        tcli::Column::Bigint(column) => texts(&column.values, &column.nulls, ToString::to_string),
        tcli::Column::Real(column) => texts(&column.values, &column.nulls, ToString::to_string),
        tcli::Column::Text(column) | tcli::Column::Bytes(column) => {
            texts(&column.values, &column.nulls, |bytes| String::from_utf8_lossy(bytes).into())
        }
    }
}

fn cell_text(cell: &tcli::Cell) -> Option<String> {
    Some(match cell {
        tcli::Cell::Boolean(cell) => cell.value?.to_string(),
        tcli::Cell::Tinyint(cell) => cell.value?.to_string(),
        tcli::Cell::Smallint(cell) => cell.value?.to_string(),
        tcli::Cell::Integer(cell) => cell.value?.to_string(),
        tcli::Cell::Bigint(cell) => cell.value?.to_string(),
        tcli::Cell::Real(cell) => cell.value?.to_string(),
        tcli::Cell::Text(cell) => String::from_utf8_lossy(cell.value.as_ref()?).into(),
    })
}
