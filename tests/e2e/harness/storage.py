"""Real HDFS and S3 servers, and a folder on either."""

import hmac
import threading
from base64 import b64encode
from contextlib import closing
from datetime import datetime, timezone
from hashlib import md5, sha256
from http.client import HTTPConnection
from urllib.parse import urlsplit

from .client import Client
from .hadoop_settings import write_site_file
from .process import DEPLOY, HOST, WithData, free_port

# As in deploy/local-s3.
KEYS, REGION = ("demo", "demo-password"), "us-east-1"

# With these, `fs.s3a.committer.name` chooses the committer of every format.
CLOUD_COMMITTERS = {
    "spark.sql.sources.commitProtocolClass": "org.apache.spark.internal.io.cloud.PathOutputCommitProtocol",
    "spark.sql.parquet.output.committer.class": "org.apache.spark.internal.io.cloud.BindingParquetOutputCommitter",
}


class Hdfs(WithData):
    def __init__(self, *settings):
        super().__init__("hdfs")
        self._settings = settings
        self.uri = f"hdfs://{HOST}:{self.port}"
        self.warehouse = f"{self.uri}/warehouse"
        self.settings = {"spark.hadoop.fs.hdfs.impl": "GatedHdfs"}

    def command(self):
        return [DEPLOY / "local-hdfs", "run", str(self.port), self.data, *self._settings]

    def root(self, relay=None):
        """An entry of storage.roots. With a `relay`, it names a name service whose first name node is down."""
        if not relay:
            return {"url": self.uri, "user": "spark"}
        folder = self.data / f"config-{relay.port}"
        folder.mkdir(exist_ok=True)
        addresses = {"down": free_port(), "up": relay.port}
        settings = {f"dfs.namenode.rpc-address.{HOST}.{name}": f"{HOST}:{port}" for name, port in addresses.items()}
        settings |= {f"dfs.ha.namenodes.{HOST}": "down,up", "dfs.client.failover.max.attempts": 2}
        write_site_file(folder / "hdfs-site.xml", settings)
        return {"url": f"hdfs://{HOST}", "user": "spark", "config_dir": str(folder)}

    def _listening(self):
        return super()._listening() and "HDFS is ready" in self.log()


class S3(WithData):
    def __init__(self, *buckets):
        super().__init__("s3", {"MINIO_KMS_SECRET_KEY": f"made-up:{b64encode(bytes(32)).decode()}"})
        self._buckets = buckets
        self.warehouse = "s3a://warehouse/tables"
        self.settings = {
            "spark.hadoop.fs.s3a.impl": "GatedS3",
            "spark.hadoop.fs.s3a.committer.staging.tmp.path": f"file:{self.data}/staging",
        }

    def command(self):
        return [DEPLOY / "local-s3", "run", str(self.port), self.data, *self._buckets]

    def root(self, relay=None, bucket="warehouse"):
        """An entry of storage.roots."""
        files = {"access_key_file": self.data / "access", "secret_key_file": self.data / "secret"}
        for file, key in zip(files.values(), KEYS, strict=True):
            file.write_text(f"{key}\n")
        place = {"url": f"s3a://{bucket}", "endpoint": f"http://{HOST}:{(relay or self).port}", "path_style": True}
        return place | {"region": REGION} | {name: str(file) for name, file in files.items()}

    def request(self, method, path, query="", body=b"", headers=None, service="s3"):
        """As the server's owner. `path` and `query` are escaped and sorted. Returns the headers and the body."""
        now = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%SZ")
        own = {"host": f"{HOST}:{self.port}", "x-amz-date": now, "x-amz-content-sha256": sha256(body).hexdigest()}
        own |= {"content-md5": b64encode(md5(body).digest()).decode()}
        headers = dict(sorted((own | (headers or {})).items()))
        lines = [method, path, query, *(f"{name}:{it}" for name, it in headers.items()), "", ";".join(headers)]
        digest = sha256("\n".join([*lines, sha256(body).hexdigest()]).encode()).hexdigest()
        scope, key = f"{now[:8]}/{REGION}/{service}/aws4_request", f"AWS4{KEYS[1]}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        signature = f"Credential={KEYS[0]}/{scope}, SignedHeaders={';'.join(headers)}, Signature={key.hex()}"
        with closing(HTTPConnection(HOST, self.port, timeout=60)) as connection:
            signed = headers | {"authorization": f"AWS4-HMAC-SHA256 {signature}"}
            connection.request(method, f"{path}?{query}", body, signed)
            answer = connection.getresponse()
            content = answer.read()
        assert answer.status < 300, content
        return answer.headers, content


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
