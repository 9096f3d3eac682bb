"""The same calls, none of them DML, get the same replies from Spark and through the proxy.

Replies are compared field by field, known to PyHive or not. Only what differs between two runs on Spark itself is
masked: handles, times, the ids in plans, and the frames of stack traces.
"""

import re

import pytest
from TCLIService import ttypes
from TCLIService.ttypes import TFetchOrientation, TGetInfoType, TProtocolVersion

from harness import State
from harness.raw import CODE, INFO_MESSAGES, STATUS, call

OPERATION_STATE, STARTED, COMPLETED = 2, 7, 8
UNFINISHED = (State.INITIALIZED, State.PENDING, State.RUNNING)
VOLATILE = re.compile(
    rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|#\d+|(\s+(at [^\n]+|\.\.\. \d+ more))+",
)

EVERY_TYPE = r"""SELECT true, 1Y, 2S, 3, 4L, 1.5F, -2.5D, 12.50BD, 'é\n\'', X'00FF', DATE '2024-02-29',
    TIMESTAMP '2024-02-29 23:59:58.123456', INTERVAL 1 DAY, array(1, NULL), map('k', 'v'), named_struct('a', 1),
    NULL, CAST(NULL AS INT)"""

STATEMENTS = [
    "CREATE TABLE t (id INT, p STRING) USING parquet PARTITIONED BY (p)",
    "INSERT INTO t VALUES (1, 'a'), (2, NULL)",
    "SELECT * FROM t ORDER BY id",
    "SHOW TABLES",
    "DESCRIBE t",
    EVERY_TYPE,
    "SET hivevar:word = DELETE",
    "/* UPDATE t SET id = 0 */ SELECT '${hivevar:word} FROM t' AS `merge`",
    "WITH deleted AS (SELECT 1 AS update) SELECT * FROM deleted",
    "SELECT nope FROM t",
    "SELEC 1",
    "",
    "DROP TABLE t",
]


class Conversation:
    """A session that keeps each reply."""

    def __init__(self, client, schema, version):
        self.client = client
        self.replies = []
        request = ttypes.TOpenSessionReq(version, "someone", configuration={"use:database": schema})
        self.session = ttypes.TSessionHandle(take_identifier(self.call("OpenSession", request)[3]))

    def call(self, method, request, about=""):
        reply = call(self.client, method, request)
        self.replies.append((f"{method} {about}", reply))
        return reply

    def start(self, method, request, about=""):
        """The operation's handle, or None if the call failed."""
        handle = self.call(method, request, about).get(2)
        return handle and ttypes.TOperationHandle(take_identifier(handle), handle[2], handle[3])

    def execute(self, sql, run_async=False):
        return self.start("ExecuteStatement", ttypes.TExecuteStatementReq(self.session, sql, runAsync=run_async), sql)

    def fetch(self, handle, about, orientation=TFetchOrientation.FETCH_NEXT, rows=1000):
        self.call("FetchResults", ttypes.TFetchResultsReq(handle, orientation, rows), about)

    def finish(self, handle, about):
        """Waits, and reads all that there is to read, before and after closing."""
        poll = ttypes.TGetOperationStatusReq(handle)
        while call(self.client, "GetOperationStatus", poll)[OPERATION_STATE] in UNFINISHED:
            pass
        # This one is held until Spark's thread has set the error as well as the state.
        status = self.call("GetOperationStatus", poll, about)
        status.update({field: "a time" for field in (STARTED, COMPLETED) if field in status})
        self.call("GetResultSetMetadata", ttypes.TGetResultSetMetadataReq(handle), about)
        self.fetch(handle, about)
        self.fetch(handle, about)
        self.call("CloseOperation", ttypes.TCloseOperationReq(handle), about)
        self.call("GetOperationStatus", poll, f"after closing {about}")

    def close(self):
        self.call("CloseSession", ttypes.TCloseSessionReq(self.session))
        self.execute("SELECT 'after closing'")
        return [(about, masked(reply)) for about, reply in self.replies]


def take_identifier(handle):
    """Leaves only the lengths of the guid and the secret in the reply."""
    guid, secret = handle[1][1], handle[1][2]
    handle[1] = (len(guid), len(secret))
    return ttypes.THandleIdentifier(guid, secret)


def masked(reply):
    """Rows and schemas lie deeper than this goes, so they are compared as they are."""

    def mask(fields):
        return {id_: VOLATILE.sub(b"?", value) if isinstance(value, bytes) else value for id_, value in fields.items()}

    if not isinstance(status := reply.get(STATUS), dict):
        return mask(reply)
    if INFO_MESSAGES in status:
        status[INFO_MESSAGES] = [VOLATILE.sub(b"?", line) for line in status[INFO_MESSAGES] if line.startswith(b"*")]
    return mask(reply) | {STATUS: mask(status)}


def statements(talk, run_async):
    for sql in STATEMENTS:
        if handle := talk.execute(sql, run_async):
            talk.finish(handle, sql)


def paging(talk):
    handle = talk.execute("SELECT id, repeat('x', 1000) FROM range(3000)")
    for orientation, rows in (("NEXT", 7), ("NEXT", 7), ("PRIOR", 5), ("LAST", 1), ("FIRST", 2), ("NEXT", 5000)):
        talk.fetch(handle, orientation, getattr(TFetchOrientation, f"FETCH_{orientation}"), rows)
    talk.call("CancelOperation", ttypes.TCancelOperationReq(handle))
    talk.finish(handle, "paging")


def catalog(talk, schema):
    session = talk.session
    for info in (TGetInfoType.CLI_SERVER_NAME, TGetInfoType.CLI_DBMS_NAME, TGetInfoType.CLI_DBMS_VER):
        talk.call("GetInfo", ttypes.TGetInfoReq(session, info))
    for method, request in {
        "GetCatalogs": ttypes.TGetCatalogsReq(session),
        "GetSchemas": ttypes.TGetSchemasReq(session, schemaName=schema),
        "GetTables": ttypes.TGetTablesReq(session, schemaName=schema, tableName="%"),
        "GetTableTypes": ttypes.TGetTableTypesReq(session),
        "GetColumns": ttypes.TGetColumnsReq(session, schemaName=schema, tableName="%"),
        "GetFunctions": ttypes.TGetFunctionsReq(session, schemaName=schema, functionName="upper"),
        "GetTypeInfo": ttypes.TGetTypeInfoReq(session),
        "GetPrimaryKeys": ttypes.TGetPrimaryKeysReq(session, schemaName=schema, tableName="listed"),
    }.items():
        if handle := talk.start(method, request):
            talk.finish(handle, method)
    # PyHive and impyla each try a method that Spark lacks, and fall back only on UNKNOWN_METHOD.
    for method in ("GetLog", "CloseImpalaOperation"):
        talk.call(method, ttypes.TCloseSessionReq(session))


@pytest.mark.parametrize(
    ("version", "run_async"),
    [
        pytest.param(TProtocolVersion.HIVE_CLI_SERVICE_PROTOCOL_V10, True, id="V10-asynchronous"),
        pytest.param(TProtocolVersion.HIVE_CLI_SERVICE_PROTOCOL_V5, False, id="V5-synchronous"),
    ],
)
def test_replies_are_sparks_own(direct, client, schema, version, run_async):
    direct("CREATE TABLE listed (id INT COMMENT 'the key', tags ARRAY<STRING>) USING parquet")

    def converse(connection):
        talk = Conversation(connection, schema, version)
        statements(talk, run_async)
        paging(talk)
        catalog(talk, schema)
        return talk.close()

    expected, proxied = converse(direct), converse(client)

    for spark_said, proxy_said in zip(expected, proxied, strict=True):
        assert proxy_said == spark_said
    outcomes = {reply[STATUS][CODE] if STATUS in reply else "exception" for _, reply in expected}
    assert outcomes == {ttypes.TStatusCode.SUCCESS_STATUS, ttypes.TStatusCode.ERROR_STATUS, "exception"}
