//! The replies that the proxy gives by itself, in the form that suits every client.

use bytes::Bytes;
use thrift::ApplicationErrorKind;
use thrift::protocol::{TMessageType, TSerializable};

use super::codec::{RESPONSE_FIELD, encode, encode_with};
use super::columns::signed;
pub use super::columns::{Column, Values};
use super::{Method, OperationHandle, OperationState, Request, stack_trace, tcli};
use crate::error::SqlState;

/// What a poll of an operation reports.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub state: OperationState,
    /// The SQLSTATE and the message.
    pub error: Option<(&'a str, &'a str)>,
    pub modified_rows: Option<u64>,
}

fn respond(request: &Request, response: &impl TSerializable) -> Bytes {
    encode(&request.reply_header(TMessageType::Reply), RESPONSE_FIELD, response)
}

fn success_status() -> tcli::Status {
    tcli::Status { code: Some(tcli::StatusCode::SUCCESS), ..tcli::Status::default() }
}

pub fn success(request: &Request) -> Bytes {
    respond(request, &tcli::StatusResponse { status: Some(success_status()) })
}

fn error_status(sql_state: Option<&str>, message: &str) -> tcli::Status {
    tcli::Status {
        code: Some(tcli::StatusCode::ERROR),
        info_messages: None,
        sql_state: sql_state.map(Into::into),
        error_code: Some(0),
        error_message: Some(message.into()),
    }
}

/// What Spark answers a synchronous statement that fails. `trace` is the message that a poll gave for it.
pub fn failed_statement(request: &Request, sql_state: Option<&str>, trace: &str) -> Bytes {
    let exceptions = stack_trace::parse(trace);
    let mut status = error_status(sql_state, exceptions.first().map_or(trace, |outermost| outermost.message));
    status.info_messages = Some(exceptions.iter().flat_map(stack_trace::Exception::info_messages).collect());
    respond(request, &tcli::StatusResponse { status: Some(status) })
}

/// An error in reply to any method. If the method's response may lack a status field, the error is a Thrift exception.
pub fn error(request: &Request, sql_state: &SqlState, message: &str) -> Bytes {
    let status = Some(error_status(Some(sql_state.as_str()), message));
    match request.method {
        Method::Other | Method::GetQueryId => {
            let kind = Some(ApplicationErrorKind::InternalError as i32);
            let exception = tcli::ApplicationException { message: Some(message.into()), kind };
            let header = request.reply_header(TMessageType::Exception);
            encode_with(&header, |output| exception.write_to_out_protocol(output))
        }
        Method::OpenSession => {
            // Clients require the protocol version even in an error.
            let server_protocol = Some(tcli::ProtocolVersion::V10);
            respond(request, &tcli::OpenSessionResponse { status, server_protocol, session: None })
        }
        _ => respond(request, &tcli::StatusResponse { status }),
    }
}

pub fn started(request: &Request, operation: &OperationHandle, modified_rows: Option<u64>) -> Bytes {
    let operation = Some(operation.to_wire(modified_rows));
    respond(request, &tcli::OperationResponse { status: Some(success_status()), operation })
}

pub fn progress(request: &Request, progress: Progress<'_>) -> Bytes {
    let response = tcli::GetOperationStatusResponse {
        status: Some(success_status()),
        state: Some(match progress.state {
            OperationState::Running => tcli::OperationState::RUNNING,
            OperationState::Finished => tcli::OperationState::FINISHED,
            OperationState::Canceled => tcli::OperationState::CANCELED,
            OperationState::Error => tcli::OperationState::ERROR,
        }),
        sql_state: progress.error.map(|(sql_state, _)| sql_state.into()),
        error_code: progress.error.map(|_| 0),
        error_message: progress.error.map(|(_, message)| message.into()),
        has_result_set: Some(true),
        modified_row_count: progress.modified_rows.map(signed),
    };
    respond(request, &response)
}

pub fn query_id(request: &Request, id: &str) -> Bytes {
    respond(request, &tcli::GetQueryIdResponse { query_id: id.into() })
}

pub fn schema(request: &Request, columns: &[Column]) -> Bytes {
    let columns = (1..).zip(columns).map(|(position, column)| column.description(position)).collect();
    let schema = tcli::Schema { columns };
    respond(request, &tcli::GetResultSetMetadataResponse { status: success_status(), schema })
}

/// A batch that starts at row `offset`. Below protocol version 6 it goes row by row.
pub fn batch(request: &Request, offset: u64, columns: &[Column], columnar: bool) -> Bytes {
    let results = tcli::RowSet {
        start_row_offset: Some(signed(offset)),
        // Clients require the list of rows in both layouts.
        rows: Some(if columnar { Vec::new() } else { rows(columns) }),
        columns: columnar.then(|| columns.iter().map(Column::to_wire).collect()),
    };
    let response = tcli::FetchResultsResponse {
        status: Some(success_status()),
        has_more_rows: Some(false),
        results: Some(results),
    };
    respond(request, &response)
}

fn rows(columns: &[Column]) -> Vec<tcli::Row> {
    let mut rows = Vec::new();
    for cells in columns.iter().map(Column::cells) {
        rows.resize(cells.len(), tcli::Row::default());
        for (row, cell) in rows.iter_mut().zip(cells) {
            row.cells.get_or_insert_default().push(cell);
        }
    }
    rows
}
