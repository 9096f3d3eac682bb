"""Real HDFS and S3 servers, and a folder on either."""

import threading
from urllib.parse import urlsplit

from .client import Client
from .process import DEPLOY, HOST, WithData

# With these, `fs.s3a.committer.name` chooses the committer of every format.
CLOUD_COMMITTERS = {
    "spark.sql.sources.commitProtocolClass": "org.apache.spark.internal.io.cloud.PathOutputCommitProtocol",
    "spark.sql.parquet.output.committer.class": "org.apache.spark.internal.io.cloud.BindingParquetOutputCommitter",
}


class Hdfs(WithData):
    def __init__(self):
        super().__init__("hdfs")
        self.uri = f"hdfs://{HOST}:{self.port}"
        self.warehouse = f"{self.uri}/warehouse"
        self.settings = {"spark.hadoop.fs.hdfs.impl": "GatedHdfs"}

    def command(self):
        return [DEPLOY / "local-hdfs", "run", str(self.port), self.data]

    def _listening(self):
        return super()._listening() and "HDFS is ready" in self.log()


class S3(WithData):
    def __init__(self, *buckets):
        super().__init__("s3")
        self._buckets = buckets
        self.warehouse = "s3a://warehouse/tables"
        self.settings = {
            "spark.hadoop.fs.s3a.impl": "GatedS3",
            "spark.hadoop.fs.s3a.committer.staging.tmp.path": f"file:{self.data}/staging",
        }

    def command(self):
        return [DEPLOY / "local-s3", "run", str(self.port), self.data, *self._buckets]


class Shell:
    """Hadoop's commands, run as the superuser in Spark's JVM. tuning/Storage.java is the other side."""

    def __init__(self, spark_port):
        self._port = spark_port
        self._client, self._lock = None, threading.Lock()

    def connect(self):
        """Ahead of use, since a new session would wait while a gate blocks the catalog."""
        self._client = Client(self._port)

    def __call__(self, method, *arguments):
        literals = ", ".join(f"decode(unhex('{str(it).encode().hex()}'), 'UTF-8')" for it in arguments)
        with self._lock:
            return self._client(f"SELECT java_method('Storage', '{method}', {literals}) FROM VALUES (0)")[0][0]

    def dfs(self, command):
        """As `hdfs dfs`, or for a quota as `hdfs dfsadmin`. Returns the output."""
        return self("run", command)


class RemotePath:
    """What the tests use of pathlib.Path, for a URI."""

    def __init__(self, shell, uri):
        self._shell, self._uri = shell, uri
        self.name = uri.rpartition("/")[2]

    def __truediv__(self, name):
        return RemotePath(self._shell, f"{self._uri}/{name}")

    def __str__(self):
        return self._uri

    def as_posix(self):
        return urlsplit(self._uri).path

    def glob(self, pattern):
        return [RemotePath(self._shell, uri) for uri in self._shell("glob", self / pattern).splitlines()]

    def files(self):
        """Every file below it, hidden ones too."""
        return self._shell("files", self).splitlines()

    def write_text(self, text):
        self._shell("write", self, text)
