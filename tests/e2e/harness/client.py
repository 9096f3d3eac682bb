"""A PyHive session."""

import base64
import socket
import ssl
import struct
from contextlib import closing, suppress

from pyhive import hive
from TCLIService.ttypes import TExecuteStatementReq
from thrift.transport.THttpClient import THttpClient
from thrift.transport.TSocket import TSocket
from thrift.transport.TSSLSocket import TSSLSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportException
from thrift_sasl import TSaslClientTransport

from .errors import SqlError, checked
from .operation import Operation
from .process import HOST

USER = "tester"
AS_JSON = "to_json(struct(*), map('timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS'))"


def basic_login(password):
    return {"Authorization": "Basic " + base64.b64encode(f"{USER}:{password}".encode()).decode()}


def _checked_by_ssl(*_):
    """Stands for Thrift's second check of the host's name, which needs a function that Python no longer has."""


class Client:
    """One connection with one session, for one thread at a time. A call that hangs fails after `timeout` seconds."""

    def __init__(
        self, port, schema="default", *, sasl=True, http=False, ca=None, user=USER, password="unused", timeout=180
    ):
        """With the file `ca`, it uses TLS."""
        tls = ssl.create_default_context(cafile=ca) if ca else None
        self._socket = (
            TSSLSocket(HOST, port, ssl_context=tls, validate_callback=_checked_by_ssl) if ca else TSocket(HOST, port)
        )
        self._socket.setTimeout(timeout * 1000)
        if http:
            transport = THttpClient(f"{'https' if ca else 'http'}://{HOST}:{port}/cliservice", ssl_context=tls)
            transport.setTimeout(timeout * 1000)
            transport.setCustomHeaders(basic_login(password))
        elif sasl:
            transport = TSaslClientTransport(
                lambda: hive.get_installed_sasl(HOST, "PLAIN", username=user, password=password), "PLAIN", self._socket
            )
        else:
            transport = TBufferedTransport(self._socket)
        self.transport = transport
        self.connection = hive.connect(username=user, database=schema, thrift_transport=transport)

    def __call__(self, sql):
        """Runs a statement synchronously and returns its rows as tuples. Raises SqlError."""
        with closing(self.connection.cursor()) as cursor:
            try:
                cursor.execute(sql)
                # Spark describes a command's result as one column named Result, and 3.5 cannot fetch it.
                if not cursor.description or cursor.description[0][0] == "Result":
                    return []
                return cursor.fetchall()
            except hive.OperationalError as error:
                status = error.args[0].status
                raise SqlError(status.errorMessage, status.sqlState) from None

    def rows(self, query):
        """The rows of a query as sorted JSON strings, which keep nested values and microseconds exact."""
        return sorted(row for (row,) in self(f"SELECT {AS_JSON} FROM ({query}) q"))

    def tables(self):
        """The names in the current schema, without temporary views."""
        return sorted(name for _, name, temporary in self("SHOW TABLES") if not temporary)

    def operations(self):
        """SHOW OPERATIONS, as dictionaries by column."""
        with closing(self.connection.cursor()) as cursor:
            cursor.execute("SHOW OPERATIONS")
            return [dict(zip([it[0] for it in cursor.description], row, strict=True)) for row in cursor.fetchall()]

    def start(self, sql, query_timeout=0):
        """Sends a statement with runAsync. The timeout is in seconds."""
        request = TExecuteStatementReq(self.connection.sessionHandle, sql, runAsync=True, queryTimeout=query_timeout)
        thrift = self.connection.client
        return Operation(thrift, checked(thrift.ExecuteStatement(request)).operationHandle)

    def drop(self):
        """Resets the TCP connection without closing the session."""
        self._socket.handle.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._socket.close()

    def close(self):
        """Closes the session, if the server and the connection are still there."""
        with suppress(TTransportException, OSError, EOFError, hive.OperationalError):
            if self._socket.handle or isinstance(self.transport, THttpClient):
                self.connection.close()
        self._socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
