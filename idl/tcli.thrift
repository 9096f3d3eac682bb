// The part of HiveServer2's protocol (TCLIService) that the proxy reads or writes.
// Run idl/generate after a change. Only ids and types are on the wire; the names are ours.
//
// - What the proxy reads is optional even where the protocol requires it, so that a message with
//   a missing field is still relayed, for its receiver to judge.
// - Text that the proxy reads is binary, because a peer may send bytes that are not UTF-8.

// Handles

struct HandleIdentifier {
  1: optional binary guid
  2: optional binary secret
}

struct SessionHandle {
  1: optional HandleIdentifier id
}

struct OperationHandle {
  1: optional HandleIdentifier id
  2: optional i32 operation_type
  3: optional bool has_result_set
  4: optional double modified_row_count
}

// Requests

enum ProtocolVersion {
  V6 = 5
  V10 = 9
}

struct OpenSessionRequest {
  1: optional ProtocolVersion client_protocol
  2: optional binary username
  3: optional binary password
}

struct GetTablesRequest {
  1: required SessionHandle session
  3: required string schema_pattern
  4: required string table_pattern
}

/** CloseSession, and the start of GetTables and GetColumns. */
struct SessionRequest {
  1: optional SessionHandle session
}

struct ExecuteStatementRequest {
  1: optional SessionHandle session
  2: optional binary statement
  4: optional bool run_async
  5: optional i64 query_timeout
}

/** GetOperationStatus, CancelOperation, CloseOperation, GetResultSetMetadata and GetQueryId. */
struct OperationRequest {
  1: optional OperationHandle operation
}

enum FetchOrientation {
  NEXT = 0
  PRIOR = 1
  FIRST = 4
}

struct FetchResultsRequest {
  1: optional OperationHandle operation
  2: optional FetchOrientation orientation
  3: optional i64 max_rows
  /** 0 for rows, 1 for the log. */
  4: optional i16 fetch_type
}

// Responses

/** Thrift's own reply to a call that failed outside the service. */
struct ApplicationException {
  1: optional binary message
  2: optional i32 kind
}

enum StatusCode {
  SUCCESS = 0
  SUCCESS_WITH_INFO = 1
  STILL_EXECUTING = 2
  ERROR = 3
}

struct Status {
  1: optional StatusCode code
  /** The stack trace of an error. */
  2: optional list<binary> info_messages
  3: optional binary sql_state
  4: optional i32 error_code
  5: optional binary error_message
}

/** The start of every response but GetQueryId's. */
struct StatusResponse {
  1: optional Status status
}

struct OpenSessionResponse {
  1: optional Status status
  2: optional ProtocolVersion server_protocol
  3: optional SessionHandle session
}

/** ExecuteStatement, GetTables and GetColumns. */
struct OperationResponse {
  1: optional Status status
  2: optional OperationHandle operation
}

enum OperationState {
  INITIALIZED = 0
  RUNNING = 1
  FINISHED = 2
  CANCELED = 3
  CLOSED = 4
  ERROR = 5
  PENDING = 7
  TIMED_OUT = 8
}

struct GetOperationStatusResponse {
  1: optional Status status
  2: optional OperationState state
  3: optional binary sql_state
  4: optional i32 error_code
  5: optional binary error_message
  9: optional bool has_result_set
  11: optional i64 modified_row_count
}

struct GetQueryIdResponse {
  1: required string query_id
}

// The schema of a result, which the proxy only writes

enum TypeId {
  BOOLEAN = 0
  BIGINT = 4
  STRING = 7
  TIMESTAMP = 8
}

struct PrimitiveType {
  1: required TypeId id
}

struct TypeEntry {
  1: required PrimitiveType primitive
}

struct TypeDescription {
  1: required list<TypeEntry> entries
}

struct ColumnDescription {
  1: required string name
  2: required TypeDescription type_description
  3: required i32 position
  4: required string comment
}

struct Schema {
  1: required list<ColumnDescription> columns
}

struct GetResultSetMetadataResponse {
  1: required Status status
  2: required Schema schema
}

// Results by row, before protocol version 6. A cell without a value is NULL.

struct BoolCell { 1: optional bool value }
struct ByteCell { 1: optional i8 value }
struct ShortCell { 1: optional i16 value }
struct IntCell { 1: optional i32 value }
struct LongCell { 1: optional i64 value }
struct DoubleCell { 1: optional double value }
struct TextCell { 1: optional binary value }

union Cell {
  1: BoolCell boolean
  2: ByteCell tinyint
  3: ShortCell smallint
  4: IntCell integer
  5: LongCell bigint
  6: DoubleCell real
  7: TextCell text
}

struct Row {
  1: optional list<Cell> cells
}

// Results by column. `nulls` has a bit for each row, lowest first, and may be short.

struct BoolColumn { 1: optional list<bool> values, 2: optional binary nulls }
struct ByteColumn { 1: optional list<i8> values, 2: optional binary nulls }
struct ShortColumn { 1: optional list<i16> values, 2: optional binary nulls }
struct IntColumn { 1: optional list<i32> values, 2: optional binary nulls }
struct LongColumn { 1: optional list<i64> values, 2: optional binary nulls }
struct DoubleColumn { 1: optional list<double> values, 2: optional binary nulls }
struct BytesColumn { 1: optional list<binary> values, 2: optional binary nulls }

union Column {
  1: BoolColumn boolean
  2: ByteColumn tinyint
  3: ShortColumn smallint
  4: IntColumn integer
  5: LongColumn bigint
  6: DoubleColumn real
  7: BytesColumn text
  8: BytesColumn bytes
}

struct RowSet {
  1: optional i64 start_row_offset
  2: optional list<Row> rows
  3: optional list<Column> columns
}

struct FetchResultsResponse {
  1: optional Status status
  2: optional bool has_more_rows
  3: optional RowSet results
}
