"""An HDFS that asks for Kerberos."""

import pytest

from harness import Spark
from harness.client import USER
from harness.direct import storage_line
from harness.hadoop_settings import write_site_file
from harness.kerberos import PRINCIPAL, PROXY, REALM, Kdc
from harness.storage import Hdfs
from harness.targets import NEW, create, read, statement

pytestmark = [pytest.mark.extended, pytest.mark.on("secure")]


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with Kdc(tmp_path_factory.mktemp("kdc")) as server:
        yield server


@pytest.fixture(scope="module")
def settings(kdc):
    """The tests' user is Spark's, and the proxy's principal may act as that."""
    names = {USER: "spark", "proxy": "proxy", "spark": "hdfs"}
    rules = [f"RULE:[{parts}:$1]({name})s/.*/{to}/" for parts in (1, 2) for name, to in names.items()]
    return {
        "hadoop.security.authentication": "kerberos",
        "hadoop.security.auth_to_local": " ".join(rules),
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "privacy",
        "dfs.namenode.kerberos.principal": PRINCIPAL,
        "dfs.datanode.kerberos.principal": PRINCIPAL,
    }


def write_settings(folder, settings):
    write_site_file(folder / "core-site.xml", settings)
    return folder


@pytest.fixture(scope="module")
def config_dir(tmp_path_factory, settings):
    return write_settings(tmp_path_factory.mktemp("hadoop"), settings)


@pytest.fixture(scope="module")
def secure_spark(kdc, settings, config_dir):
    own = {f"dfs.{node}.keytab.file": kdc.keytab for node in ("namenode", "datanode")}
    own |= {"ignore.secure.ports.for.testing": "true", "hadoop.proxyuser.proxy.hosts": "*"}
    own |= {"hadoop.proxyuser.proxy.users": "spark", "hadoop.http.authentication.type": "simple"}
    hdfs = Hdfs(*(f"{key}={it}" for key, it in (settings | own).items()))
    hdfs.env = {"JAVA_TOOL_OPTIONS": kdc.java_options}
    env = kdc.env | {"SPARK_SUBMIT_OPTS": kdc.java_options, "HADOOP_CONF_DIR": config_dir}
    login = {"principal": f"{USER}@{REALM}", "keytab": kdc.keytab}
    hiveconf = {f"hive.server2.authentication.kerberos.{key}": it for key, it in login.items()}
    with hdfs, Spark(hiveconf=hiveconf, env=env, storage=hdfs) as server:
        yield server


@pytest.mark.parametrize(
    ("login", "way"),
    [
        ({"principal": f"{USER}@{REALM}"}, "direct"),
        ({"principal": PROXY, "user": "spark"}, "direct"),
        ({"principal": PROXY, "impersonate": True}, "direct"),
        ({"principal": PROXY}, "spark"),
    ],
    ids=["as_spark", "proxy_user", "impersonating", "as_itself"],
)
def test_a_keytab_logs_in(direct, connect, start_direct, spark, kdc, config_dir, monkeypatch, login, way):
    create(direct, "t", "partitioned")
    monkeypatch.setenv("KRB5_CONFIG", str(kdc.conf))
    root = {"url": spark.storage.uri, "config_dir": str(config_dir), "keytab": str(kdc.keytab)} | login
    proxy = start_direct(root, "auto", log={"level": "debug"})
    client = connect(proxy, user="spark")

    assert storage_line(client, statement("UPDATE", "t")).startswith(way)
    client(statement("UPDATE", "t"))

    assert read(client, "t") == NEW["UPDATE"]
    assert "a call on files has failed" not in proxy.log()
