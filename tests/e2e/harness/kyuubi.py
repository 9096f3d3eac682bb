"""A real Spark made to answer as Kyuubi does, going by Kyuubi's source. Its server is not on Maven Central."""

import math
import re

from TCLIService import ttypes

from .tap import Tap, decode, encode

MAX_ROWS, FORMAT = "kyuubi.operation.result.max.rows", "kyuubi.operation.result.format"


class MockKyuubi(Tap):
    def new_editor(self):
        return _Session().edit


def _reword(message):
    cause = re.sub(r"^.*?Error running query: (\[\S+\] )?", "", message, count=1)
    return f"org.apache.kyuubi.KyuubiSQLException: Error operating ExecuteStatement: {cause}"


class _Session:
    def __init__(self):
        self._settings = {}
        self._rows_left = {}

    def edit(self, method, request, frame):
        if request is None:
            return frame
        _, body = decode(frame, "result")
        reply = body.success
        for part in (reply, reply.status):
            if getattr(part, "errorMessage", None):
                part.errorMessage, part.sqlState = _reword(part.errorMessage), None
        if method == "ExecuteStatement" and reply.operationHandle:
            self._start(request.req.statement, reply.operationHandle.operationId.guid)
        elif method == "FetchResults" and reply.results and not request.req.fetchType:
            self._cut(request.req.operationHandle.operationId.guid, reply.results)
        return encode(frame, body)

    def _start(self, statement, guid):
        if setting := re.search(r"SET `?(kyuubi\.[\w.]+)`? *= *`?(\w+)", statement):
            self._settings[setting[1]] = setting[2]
        self._rows_left[guid] = int(self._settings.get(MAX_ROWS, 0)) or math.inf

    def _cut(self, guid, results):
        if guid not in self._rows_left or not results.columns:
            return
        columns = [next(typed for typed in vars(column).values() if typed) for column in results.columns]
        count = min(len(columns[0].values), self._rows_left[guid])
        self._rows_left[guid] -= count
        for column in columns:
            del column.values[count:]
        if self._settings.get(FORMAT) == "arrow":
            batches = [b"\xff\xff\xff\xff"] if count else []
            results.columns = [ttypes.TColumn(binaryVal=ttypes.TBinaryColumn(batches, b""))]
