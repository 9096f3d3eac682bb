"""TLS and SASL towards ZooKeeper."""

import pytest

from harness import wait_until
from harness.certificates import Certificates
from harness.java_servers import ZooKeeper
from harness.kerberos import Kdc
from harness.process import HOST, free_port

PASSWORD = "open-sesame"
PASSWORDS = f'org.apache.zookeeper.server.auth.DigestLoginModule required user_proxy="{PASSWORD}" user_other="other"'


class SecureZooKeeper(ZooKeeper):
    """It takes SASL logins, and has a second port with TLS."""

    def __init__(self, folder, certificates, login_module, options=()):
        jaas, self.tls_port = folder / "jaas.conf", free_port()
        jaas.write_text(f"Server {{ {login_module}; }};")
        settings = certificates.for_zookeeper() | {
            "secureClientPort": self.tls_port,
            "secureClientPortAddress": HOST,
            "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
            "authProvider.sasl": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
            # Which would rule out DIGEST-MD5.
            "fips-mode": "false",
        }
        super().__init__(folder, settings, [f"-Djava.security.auth.login.config={jaas}", *options])


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def zookeeper(tmp_path_factory, certificates):
    with SecureZooKeeper(tmp_path_factory.mktemp("zookeeper"), certificates, PASSWORDS) as server:
        yield server


@pytest.fixture
def start(zookeeper, start_proxy, schema):
    def start(settings, more=None):
        server = f"localhost:{zookeeper.tls_port if 'tls' in settings else zookeeper.port}"
        shared = {"servers": [server], "path": f"/{schema}"} | settings
        return start_proxy({"zookeeper": shared, "log": {"level": "debug"}} | (more or {}))

    return start


def trusting(certificates, identity=None):
    return {"tls": {"enabled": True, "ca": str(certificates.ca)} | (identity.for_proxy() if identity else {})}


def login(user="proxy", password=PASSWORD):
    return {"sasl": {"user": user, "password": password}}


def stays_out(proxy, reason):
    wait_until(lambda: reason in proxy.log(), f"'{reason}' in {proxy.log_file}", timeout=60)
    assert "connected to ZooKeeper" not in proxy.log()
    proxy.kill()


def test_digest_md5_inside_tls_keeps_the_nodes_to_that_user(start, certificates, connect):
    proxy = start(trusting(certificates) | login()).wait_until_ready()

    connect(proxy)("CREATE TABLE t USING parquet AS SELECT 1 AS id")
    assert connect(proxy)("DELETE FROM t WHERE id = 1") == [(1,)]
    start(login()).wait_until_ready()
    stays_out(start(login("other", "other")), "not authorized")
    stays_out(start({}), "not authorized")
    assert PASSWORD not in proxy.log()


def test_a_wrong_password_is_refused(start):
    proxy = start(login(password="mistyped"))
    stays_out(proxy, "authentication failed")
    assert "mistyped" not in proxy.log()


def test_a_client_certificate_keeps_the_nodes_to_its_subject(start, certificates):
    start(trusting(certificates, certificates)).wait_until_ready()
    stays_out(start(trusting(certificates)), "not authorized")


def test_certificates_are_verified(start, certificates, strangers):
    brief = {"session_timeout": "1s"}
    stays_out(start(trusting(strangers) | brief), "invalid peer certificate")
    stays_out(start(trusting(certificates, strangers) | brief), "received fatal alert")


@pytest.mark.extended
class TestKerberos:
    @pytest.fixture(scope="class")
    @classmethod
    def kdc(cls, tmp_path_factory):
        with Kdc(tmp_path_factory.mktemp("kdc")) as server:
            yield server

    @pytest.fixture(scope="class")
    @classmethod
    def zookeeper(cls, tmp_path_factory, certificates, kdc):
        folder = tmp_path_factory.mktemp("zookeeper")
        with SecureZooKeeper(folder, certificates, kdc.zookeepers_login(), [kdc.java_options]) as server:
            yield server

    def test_a_keytab_keeps_the_nodes_to_its_principal(self, start, certificates, kdc, monkeypatch):
        monkeypatch.setenv("KRB5_CONFIG", str(kdc.conf))
        sasl = {"sasl": {"kerberos_service": "zookeeper"}}

        for proxy in [start(sasl, kdc.for_proxy()), start(sasl | trusting(certificates), kdc.for_proxy())]:
            proxy.wait_until_ready()
        stays_out(start(sasl, kdc.for_proxy("tester")), "not authorized")
        stays_out(start(sasl, kdc.for_proxy("nobody")), "the Kerberos login failed")
