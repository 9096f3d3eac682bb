"""MIT Kerberos's KDC, with one keytab for Spark, ZooKeeper and the proxy, and a ticket for the tests' user."""

import os
import shutil
import subprocess

from .client import USER
from .hadoop_settings import write_site_file
from .process import HOST, Server

REALM = "EXAMPLE.TEST"
PRINCIPAL = f"spark/localhost@{REALM}"
ZOOKEEPER = f"zookeeper/localhost@{REALM}"
PROXY = f"proxy/localhost@{REALM}"


def tool(name):
    if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    raise RuntimeError(f"{name} is missing. Install it with 'apt install krb5-kdc krb5-admin-server krb5-user'.")


class Kdc(Server):
    def __init__(self, folder):
        self.conf = conf = folder / "krb5.conf"
        super().__init__("kdc", {"KRB5_CONFIG": conf, "KRB5_KDC_PROFILE": conf, "KRB5CCNAME": folder / "tickets"})
        self.keytab = folder / "keytab"
        self.java_options = f"-Djava.security.krb5.conf={conf}"
        conf.write_text(
            f"""[libdefaults]
  default_realm = {REALM}
  dns_lookup_kdc = false
  dns_canonicalize_hostname = false
  udp_preference_limit = 1
[realms]
  {REALM} = {{
    kdc = {HOST}:{self.port}
    kdc_listen = {HOST}:{self.port}
    kdc_tcp_listen = {HOST}:{self.port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
  }}
"""
        )
        # Hadoop's client reads the ticket only if its settings ask for Kerberos.
        self.client_env = self.env | {"HADOOP_CONF_DIR": folder}
        write_site_file(folder / "core-site.xml", {"hadoop.security.authentication": "kerberos"})
        self._run("kdb5_util", "create", "-s", "-P", "master")
        for principal in (PRINCIPAL, ZOOKEEPER, PROXY, USER):
            self._run("kadmin.local", "addprinc", "-randkey", "+requires_preauth", principal)
            self._run("kadmin.local", "ktadd", "-k", self.keytab, principal)

    def _run(self, name, *args):
        subprocess.run([tool(name), *args], env=os.environ | self.env, check=True, capture_output=True)

    def command(self):
        return [tool("krb5kdc"), "-n"]

    def start(self):
        super().start()
        self._run("kinit", "-k", "-t", self.keytab, USER)
        return self

    def for_proxy(self, principal=PROXY):
        return {"kerberos": {"keytab": str(self.keytab), "principal": principal}}

    def zookeepers_login(self):
        """As a JAAS file names it."""
        options = f'useKeyTab=true storeKey=true keyTab="{self.keytab}" principal="{ZOOKEEPER}"'
        return f"com.sun.security.auth.module.Krb5LoginModule required {options}"

    def spark_settings(self, qop):
        """The arguments for `Spark`."""
        conf = {
            "spark.hadoop.hadoop.security.authentication": "kerberos",
            "spark.kerberos.principal": PRINCIPAL,
            "spark.kerberos.keytab": self.keytab,
        }
        hiveconf = {
            "hive.server2.authentication": "KERBEROS",
            "hive.server2.authentication.kerberos.principal": PRINCIPAL,
            "hive.server2.authentication.kerberos.keytab": self.keytab,
            "hive.server2.thrift.sasl.qop": qop,
        }
        return {"conf": conf, "hiveconf": hiveconf, "env": {"SPARK_SUBMIT_OPTS": self.java_options}}
