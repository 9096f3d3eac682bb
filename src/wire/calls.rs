//! The calls that the proxy makes to Spark.

use bytes::Bytes;
use thrift::protocol::TMessageType;

use super::value::{Value, encode};
use super::{Handle, Method, OperationHandle};

/// The wire value of protocol version 10.
const PROTOCOL: i32 = 9;
const ROWS_PER_FETCH: i64 = 5000;
pub const SHORT_POLL: std::time::Duration = std::time::Duration::from_millis(200);

fn call(method: Method, request: Value) -> Bytes {
    encode(method.name(), TMessageType::Call, 0, &Value::fields([(1, request)]))
}

pub fn open_session(user: &str, password: &str) -> Bytes {
    let request =
        Value::fields([(1, Value::I32(PROTOCOL)), (2, Value::text(user)), (3, Value::text(password))]);
    call(Method::OpenSession, request)
}

/// Spark answers that it has no such method, which shows that it has accepted the login.
pub fn ping() -> Bytes {
    encode("SparkDmlProxyPing", TMessageType::Call, 0, &Value::fields([]))
}

pub fn close_session(session: &Handle) -> Bytes {
    call(Method::CloseSession, Value::fields([(1, session.as_session())]))
}

/// Starts `sql` asynchronously.
pub fn execute(session: &Handle, sql: &str, timeout_seconds: Option<u64>) -> Bytes {
    let timeout = Value::I64(timeout_seconds.map_or(0, |seconds| seconds.try_into().unwrap_or(i64::MAX)));
    let request = [(1, session.as_session()), (2, Value::text(sql)), (4, Value::Bool(true)), (5, timeout)];
    call(Method::ExecuteStatement, Value::fields(request))
}

/// A call whose request is the handle alone.
pub fn on_operation(method: Method, operation: &OperationHandle) -> Bytes {
    call(method, Value::fields([(1, operation.value(None))]))
}

pub fn fetch(operation: &OperationHandle) -> Bytes {
    let request = [(1, operation.value(None)), (2, Value::I32(0)), (3, Value::I64(ROWS_PER_FETCH))];
    call(Method::FetchResults, Value::fields(request))
}

pub fn get_tables(session: &Handle, schema: &str, table: &str) -> Bytes {
    call(
        Method::GetTables,
        Value::fields([(1, session.as_session()), (3, Value::text(schema)), (4, Value::text(table))]),
    )
}
