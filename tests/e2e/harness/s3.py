"""A real S3 server, and a Spark that keeps its tables there."""

import shutil
import tempfile
from pathlib import Path

from .process import ROOT, Server
from .spark import LAUNCHER, scratch_root

# With these, `fs.s3a.committer.name` chooses the committer of every format.
CLOUD_COMMITTERS = {
    "spark.sql.sources.commitProtocolClass": "org.apache.spark.internal.io.cloud.PathOutputCommitProtocol",
    "spark.sql.parquet.output.committer.class": "org.apache.spark.internal.io.cloud.BindingParquetOutputCommitter",
}


class WithData(Server):
    def __init__(self, name, env=None):
        super().__init__(name, env)
        self.data = Path(tempfile.mkdtemp(prefix="spark-dml-proxy-", dir=scratch_root()))

    def close(self):
        super().close()
        shutil.rmtree(self.data, ignore_errors=True)


class S3(WithData):
    def __init__(self, *buckets):
        super().__init__("s3")
        self._buckets = buckets

    def command(self):
        return [ROOT / "deploy" / "local-s3", "run", str(self.port), self.data, *self._buckets]


class SparkOnS3(WithData):
    """Always Spark 3.5, which deploy/local-s3 has the jars for."""

    def __init__(self, s3, conf):
        super().__init__("spark", env={"SPARK_VERSION": "3.5"})
        self._s3 = s3
        self._conf = conf | {"spark.hadoop.fs.s3a.committer.staging.tmp.path": f"file:{self.data}/staging"}

    def command(self):
        settings = [part for key, value in self._conf.items() for part in ("--conf", f"{key}={value}")]
        return [LAUNCHER, "run", str(self.port), self.data, "--s3", str(self._s3.port), *settings]
