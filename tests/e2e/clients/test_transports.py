"""Each transport, against a Spark that is set up for it. The other tests use SASL PLAIN."""

import socket
import ssl

import pytest
from pyhive import hive
from thrift.Thrift import TException
from thrift.transport.THttpClient import THttpClient
from thrift.transport.TTransport import TTransportException

from harness import Beeline, Client, Gate, Proxy, Spark, SqlError, wait_until
from harness.certificates import Certificates
from harness.client import USER, basic_login
from harness.direct import THROUGH_SPARK
from harness.java_servers import ZooKeeper
from harness.kerberos import PRINCIPAL, Kdc
from harness.process import HOST
from harness.wire import Wire

PASSWORD = "open-sesame"
PASSWORDS = {"hive.server2.authentication": "CUSTOM", "hive.server2.custom.authentication.class": "Passwords"}
HTTP = ";transportMode=http;httpPath=cliservice"
# Thrift reads an HTTP error page as a message.
UNREADABLE = (EOFError, TException)
CREATE = "CREATE TABLE {} USING parquet AS SELECT id FROM range(3)"
DELETE = "DELETE FROM {} WHERE id > 0"


def delete_goes_through(client, table):
    client(CREATE.format(table))
    operation = client.start(DELETE.format(table))
    assert operation.wait().modified_rows == 2
    assert operation.result() == [(2,)]
    assert client(f"SELECT * FROM {table}") == [(0,)]


def delete_goes_through_beeline(beeline, table):
    done = beeline(CREATE.format(table), DELETE.format(table), f"SELECT count(*) AS kept FROM {table}")
    assert done.stdout.split()[-4:] == ["num_affected_rows", "2", "kept", "1"], done.stderr + done.stdout[:3000]


def is_told_the_transport(port, expected, **options):
    with pytest.raises((TTransportException, hive.OperationalError), match=f"wrong transport.*expects {expected}"):
        Client(port, timeout=30, **options)


def http_spark(hiveconf, **settings):
    spark = Spark(hiveconf=hiveconf, **settings)
    spark.hiveconf |= {"hive.server2.transport.mode": "http", "hive.server2.thrift.http.port": spark.port}
    return spark


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


def secured(certificates):
    return {
        "tls": certificates.for_proxy(),
        "backend_tls": {"enabled": True, "ca": str(certificates.ca)},
        "recovery": {"password": PASSWORD},
    }


@pytest.mark.parametrize("options", [{"sasl": False}, {"http": True}], ids=["nosasl", "http"])
def test_a_client_on_the_wrong_transport_is_told_so(proxy, options):
    is_told_the_transport(proxy.port, "binary with SASL", **options)


def test_a_tls_client_of_a_plain_proxy_fails_at_once(proxy, certificates):
    context = ssl.create_default_context(cafile=certificates.ca)
    with (
        socket.create_connection((HOST, proxy.port), 30) as plain,
        pytest.raises(ssl.SSLError, match="HANDSHAKE_FAILURE"),
    ):
        context.wrap_socket(plain, server_hostname=HOST)
    assert "has no tls.certificate" in proxy.log()


@pytest.mark.extended
def test_without_sasl():
    with Spark(hiveconf={"hive.server2.authentication": "NOSASL"}) as spark, Proxy(spark.port) as proxy:
        # So recovery's own login works without SASL too.
        wait_until(lambda: "searched for stages" in proxy.log(), "the search")
        with Client(proxy.port, sasl=False) as client:
            delete_goes_through(client, "t")
        is_told_the_transport(proxy.port, "binary without SASL")
        is_told_the_transport(proxy.port, "binary without SASL", http=True)


class TestTls:
    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls, certificates):
        with Spark(hiveconf=PASSWORDS | certificates.for_spark()) as server:
            yield server

    @pytest.fixture(scope="class")
    @classmethod
    def proxy(cls, spark, certificates):
        with Proxy(spark.port, secured(certificates) | {"log": {"level": "debug"}}) as server:
            yield server

    def test_a_delete_goes_through(self, proxy, certificates, tmp_path):
        beeline = Beeline(proxy.port, "default", tmp_path, certificates.for_jdbc(), password=PASSWORD)
        delete_goes_through_beeline(beeline, "t")
        assert PASSWORD not in proxy.log()

    def test_a_password_that_spark_refuses_is_refused(self, proxy, certificates):
        with pytest.raises(TTransportException, match="Error validating the login"):
            Client(proxy.port, ca=certificates.ca, password="wrong")
        assert proxy.metrics()['connections_refused_total{reason="login"}'] == 1

    @pytest.mark.parametrize("options", [{}, {"sasl": False}, {"http": True}], ids=["sasl", "nosasl", "http"])
    def test_a_plain_client_is_told_to_use_tls(self, proxy, options):
        with pytest.raises((TTransportException, hive.OperationalError), match="takes only TLS"):
            Client(proxy.port, **options)

    def test_sparks_certificate_is_verified(self, spark, certificates, tmp_path):
        faults = {
            "invalid peer certificate": {"enabled": True, "ca": str(Certificates(tmp_path).ca)},
            "not valid for name": {"enabled": True, "ca": str(certificates.ca), "server_name": "other.test"},
            "Spark expects TLS": {},
        }
        for message, settings in faults.items():
            with (
                Proxy(spark.port, {"backend_tls": settings}) as proxy,
                pytest.raises(TTransportException, match=message),
            ):
                Client(proxy.port, password=PASSWORD, timeout=30)


@pytest.mark.extended
def test_http_with_tls(certificates, tmp_path):
    with http_spark(PASSWORDS | certificates.for_spark()) as spark, Proxy(spark.port, secured(certificates)) as proxy:
        options = HTTP + certificates.for_jdbc()
        delete_goes_through_beeline(Beeline(proxy.port, "default", tmp_path, options, password=PASSWORD), "t")


class TestHttp:
    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls):
        with http_spark(PASSWORDS) as server:
            yield server

    @pytest.fixture(scope="class")
    @classmethod
    def proxy(cls, spark):
        with Proxy(spark.port, {"recovery": {"password": PASSWORD}}) as server:
            wait_until(lambda: "searched for stages" in server.log(), "the search")
            yield server

    @pytest.fixture
    def client(self, proxy):
        with Client(proxy.port, http=True, password=PASSWORD) as client:
            yield client

    def test_jdbc_which_soon_sends_only_its_cookie(self, proxy, tmp_path):
        delete_goes_through_beeline(Beeline(proxy.port, "default", tmp_path, HTTP, password=PASSWORD), "jdbc")
        assert f'user="{USER}"' in proxy.log()

    def test_pyhive_which_connects_anew_for_each_call(self, client, proxy):
        delete_goes_through(client, "pyhive")
        assert client("SELECT repeat('x', 1000) FROM range(3000)") == [("x" * 1000,)] * 3000

    def test_a_password_that_spark_refuses_is_refused(self, proxy):
        http = THttpClient(f"http://{HOST}:{proxy.port}/cliservice")
        http.setCustomHeaders(basic_login("wrong"))
        with pytest.raises(UNREADABLE):
            hive.connect(thrift_transport=http)
        assert http.code == 401

    def test_a_handle_without_a_login_gets_no_answer_and_cancels_nothing(self, client):
        client(CREATE.format("guarded"))
        operation = client.start(DELETE.format("guarded"))
        for call in (operation.cancel, operation.status, operation.logs, client.connection.close):
            # Thrift would send the cookie of the last reply.
            client.transport.headers = None
            client.transport.setCustomHeaders(basic_login("wrong"))
            with pytest.raises(UNREADABLE):
                call()
            assert client.transport.code == 401
        client.transport.setCustomHeaders(basic_login(PASSWORD))
        assert operation.result() == [(2,)]

    def test_a_long_call_is_read_only_with_a_login(self, client):
        query = f"SELECT 1 /* {'x' * 2_000_000} */"
        assert client(query) == [(1,)]
        client.transport.headers = None
        client.transport.setCustomHeaders(basic_login("wrong"))
        with pytest.raises(UNREADABLE):
            client.start(query)
        assert client.transport.code == 401

    def test_a_write_whose_call_fails_keeps_its_hold(self, spark, client, background):
        client(CREATE.format("cut"))
        config = {"recovery": {"password": PASSWORD, "schemas": ["none"]}}
        with Gate(spark, spark.warehouse / "cut") as gate, Wire(spark.port) as wire, Proxy(wire.port, config) as proxy:
            writer, other = (Client(proxy.port, http=True, password=PASSWORD) for _ in range(2))
            insert = background(writer, "INSERT INTO cut VALUES (9)")
            gate.wait()
            wire.cut()
            with pytest.raises(SqlError, match=r"\[40003\].*may still"):
                insert.result()
            other.start(DELETE.format("cut")).wait_for_log(f"waiting for a write by {USER}")

    def test_binary_clients_are_told_to_use_http(self, proxy):
        is_told_the_transport(proxy.port, "HTTP")
        is_told_the_transport(proxy.port, "HTTP", sasl=False)

    def test_the_rest_of_a_transaction_does_not_run_alone_at_the_next_proxy(self, spark):
        config = {"commit": {"min_deadline": "3s"}, "recovery": {"password": PASSWORD}}
        with Proxy(spark.port, config) as proxy, Client(proxy.port, http=True, password=PASSWORD) as client:
            client(CREATE.format("lost"))
            rows = client.rows("TABLE lost")
            client("BEGIN")
            client("DELETE FROM lost")

            proxy.restart()

            for sql in ("INSERT INTO lost VALUES (7)", "COMMIT"):
                with pytest.raises(SqlError, match=r"\[25P02\].*lost its proxy"):
                    client(sql)
            client("ROLLBACK")
            assert client.rows("TABLE lost") == rows

    def test_a_write_does_not_run_alone_at_a_proxy_that_knew_its_session_before_its_begin(self, spark, tmp_path):
        with ZooKeeper(tmp_path) as zookeeper:
            config = {"zookeeper": {"servers": [zookeeper.address]}, "recovery": {"password": PASSWORD}}
            with (
                Proxy(spark.port, config) as home,
                Proxy(spark.port, config) as away,
                Client(home.wait_until_ready().port, http=True, password=PASSWORD) as client,
            ):
                client(CREATE.format("moved"))
                client.transport.port = away.port
                client("BEGIN")
                client.transport.port = home.port

                with pytest.raises(SqlError, match=r"\[25P02\]"):
                    client(DELETE.format("moved"))

    def test_abandoned_state_expires_and_the_session_stays_usable(self, spark):
        config = {
            "limits": {"http_session_timeout": "2s"},
            "log": {"level": "debug"},
            "recovery": {"password": PASSWORD},
        }
        with Proxy(spark.port, config) as proxy, Client(proxy.port, http=True, password=PASSWORD) as client:
            client(CREATE.format("idle"))
            abandoned = client.start(DELETE.format("idle"))
            wait_until(lambda: "forgot an idle session" in proxy.log().partition("audit")[2], "the expiry")

            with pytest.raises(SqlError, match="Invalid OperationHandle"):
                abandoned.status()
            assert client("UPDATE idle SET id = 7") == [(1,)]


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with Kdc(tmp_path_factory.mktemp("kdc")) as server:
        yield server


class TestKerberos:
    OPTIONS = f";principal={PRINCIPAL}"

    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls, kdc):
        with Spark(**kdc.spark_settings("auth")) as server:
            yield server

    @pytest.fixture
    def beeline_of(self, kdc, tmp_path):
        return lambda proxy: Beeline(proxy.port, "default", tmp_path, self.OPTIONS, kdc=kdc)

    @staticmethod
    def with_keytab(spark, kdc, spark_principal=PRINCIPAL, **own):
        # A login with a secret finishes only commits that are signed.
        key = kdc.keytab.with_name("signing-key")
        key.write_text("0123456789abcdef" * 4)
        recovery = {"spark_principal": spark_principal, "key_files": [str(key)]}
        config = {"recovery": recovery, "commit": {"min_deadline": "8s"}} | THROUGH_SPARK
        # The tests' own ticket is in this environment, and the proxy must leave it alone.
        return Proxy(spark.port, config | kdc.for_proxy(**own) | {"log": {"level": "debug"}}, kdc.env)

    def test_a_delete_goes_through_as_the_tickets_user(self, spark, beeline_of):
        with Proxy(spark.port) as proxy:
            # Recovery has no ticket, so it will borrow the client's session.
            proxy.wait_until_ready()
            delete_goes_through_beeline(beeline_of(proxy), "t")
            assert f'user="{USER}"' in proxy.log()

    @pytest.mark.extended
    def test_with_a_keytab_recovery_needs_no_client(self, spark, kdc, beeline_of, background):
        with self.with_keytab(spark, kdc) as proxy, Gate(spark) as created:
            beeline = beeline_of(proxy)
            update = background(beeline, CREATE.format("cut"), f"SELECT {created.sql}", "UPDATE cut SET id = id + 10")
            created.wait()
            with Gate(spark, spark.warehouse / "cut") as commit:
                created.open()
                commit.wait()
                proxy.kill()
                commit.wait_until_interrupted()
            assert update.result().returncode != 0
            assert not list((spark.warehouse / "cut").glob("part-*"))
            listed = proxy.recover()
            assert listed.stdout.startswith("default.cut__sequel_delete_emulate: sealed"), listed.stderr

            proxy.start()

            wait_until(lambda: proxy.metrics()['recoveries_total{outcome="finished"}'], "recovery", interval=0.1)
            assert proxy.recover().stdout == "No stages.\n"
            assert beeline("SELECT id FROM cut ORDER BY id").stdout.split()[-4:] == ["id", "10", "11", "12"]

    @pytest.mark.extended
    def test_recover_says_why_it_cannot_log_in(self, spark, kdc):
        for principals, reason in [
            ({"principal": "nobody"}, "the Kerberos login failed"),
            ({"spark_principal": "spark/elsewhere"}, "not found in Kerberos database"),
            ({"spark_principal": "zookeeper/localhost"}, "Spark refused the login"),
        ]:
            done = self.with_keytab(spark, kdc, **principals).recover()
            assert done.returncode == 1
            assert reason in done.stderr


@pytest.mark.extended
@pytest.mark.only_on_spark(3)
class TestKerberosOverHttp(TestKerberos):
    """Spark 4.3 refuses beeline's SPNEGO login in this set-up, even without a proxy."""

    OPTIONS = TestKerberos.OPTIONS + HTTP

    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls, kdc):
        with http_spark(**kdc.spark_settings("auth")) as server:
            yield server


@pytest.mark.extended
class TestKerberosWithEncryptedFrames:
    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls, kdc):
        with Spark(**kdc.spark_settings("auth-conf")) as server:
            yield server

    def test_they_are_refused_unless_a_tunnel_is_asked_for(self, spark, kdc, tmp_path):
        def select(proxy):
            options = f";principal={PRINCIPAL};saslQop=auth-conf"
            return Beeline(proxy.port, "default", tmp_path, options, kdc=kdc)("SELECT 6 * 7 AS answer")

        with Proxy(spark.port) as proxy:
            assert "Use qop=auth with TLS, or set blind_tunnel" in select(proxy).stderr
            assert "auth-int or auth-conf" in proxy.log()
        with Proxy(spark.port, {"blind_tunnel": True}) as proxy:
            assert select(proxy).stdout.split() == ["answer", "42"]

    def test_recover_says_that_it_cannot_use_them(self, spark, kdc):
        assert "Spark does not offer qop=auth" in TestKerberos.with_keytab(spark, kdc).recover().stderr
