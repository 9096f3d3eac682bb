"""A Spark over HDFS and one over S3, and proxies that reach them directly. A test runs on both, or names one."""

import pytest

from harness import Spark
from harness.relay import Relay
from harness.storage import S3, Hdfs

ANONYMOUS = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"


@pytest.fixture(scope="package")
def hdfs_spark(tmp_path_factory):
    keys = f"hadoop.security.key.provider.path=jceks://file{tmp_path_factory.mktemp('keys')}/keys.jks"
    with Hdfs(keys) as hdfs, Spark(storage=hdfs) as server:
        yield server


@pytest.fixture(scope="package")
def s3_spark():
    conf = {"spark.hadoop.fs.s3a.bucket.public.aws.credentials.provider": ANONYMOUS}
    with S3("public", "versioned", "other") as s3, Spark(conf, storage=s3, version="3.5") as server:
        yield server


def pytest_generate_tests(metafunc):
    if not metafunc.definition.get_closest_marker("on"):
        metafunc.parametrize("spark", ["hdfs", "s3"], indirect=True)


@pytest.fixture
def spark(request):
    marker = request.node.get_closest_marker("on")
    return request.getfixturevalue(f"{marker.args[0] if marker else request.param}_spark")


@pytest.fixture
def relay(spark):
    with Relay(spark.storage) as server:
        yield server


@pytest.fixture
def start_direct(spark, start_proxy):
    """Starts a proxy that refuses what it cannot do directly, unless `direct` says otherwise."""

    def start(root=None, direct="require", backend_port=spark.port, **config):
        storage = {"direct": direct, "roots": [root or spark.storage.root()]}
        return start_proxy(config | {"storage": storage}, backend_port)

    return start


@pytest.fixture
def client(connect, start_direct):
    return connect(start_direct())
