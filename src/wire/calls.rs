//! The calls that the proxy makes to Spark.

use bytes::Bytes;
use thrift::protocol::{TMessageIdentifier, TMessageType, TSerializable};

use super::codec::{REQUEST_FIELD, encode, encode_with};
use super::{Handle, Method, OperationHandle, tcli};

const ROWS_PER_FETCH: i64 = 5000;

fn header(method: &str) -> TMessageIdentifier {
    TMessageIdentifier::new(method, TMessageType::Call, 0)
}

fn call(method: Method, request: &impl TSerializable) -> Bytes {
    encode(&header(method.name()), REQUEST_FIELD, request)
}

pub fn open_session(user: &str, password: &str) -> Bytes {
    let request = tcli::OpenSessionRequest {
        client_protocol: Some(tcli::ProtocolVersion::V10),
        username: Some(user.into()),
        password: Some(password.into()),
    };
    call(Method::OpenSession, &request)
}

/// A call to a method that does not exist. If Spark answers "no such method", it has accepted the login.
pub fn ping() -> Bytes {
    encode_with(&header("SparkDmlProxyPing"), |output| output.write_field_stop())
}

pub fn close_session(session: &Handle) -> Bytes {
    call(Method::CloseSession, &tcli::SessionRequest { session: Some(session.to_session()) })
}

/// Starts `sql` asynchronously.
pub fn execute(session: &Handle, sql: &str, timeout_seconds: Option<u64>) -> Bytes {
    let request = tcli::ExecuteStatementRequest {
        session: Some(session.to_session()),
        statement: Some(sql.into()),
        run_async: Some(true),
        query_timeout: Some(timeout_seconds.map_or(0, |seconds| seconds.try_into().unwrap_or(i64::MAX))),
    };
    call(Method::ExecuteStatement, &request)
}

/// A call whose request is the handle alone.
pub fn on_operation(method: Method, operation: &OperationHandle) -> Bytes {
    call(method, &tcli::OperationRequest { operation: Some(operation.to_wire(None)) })
}

pub fn fetch(operation: &OperationHandle) -> Bytes {
    let request = tcli::FetchResultsRequest {
        operation: Some(operation.to_wire(None)),
        orientation: Some(tcli::FetchOrientation::NEXT),
        max_rows: Some(ROWS_PER_FETCH),
        fetch_type: None,
    };
    call(Method::FetchResults, &request)
}

/// In the patterns, `%` stands for any text and `_` for any character.
pub fn get_tables(session: &Handle, schema_pattern: &str, table_pattern: &str) -> Bytes {
    let request = tcli::GetTablesRequest {
        session: session.to_session(),
        schema_pattern: schema_pattern.into(),
        table_pattern: table_pattern.into(),
    };
    call(Method::GetTables, &request)
}
