"""A certificate authority and a server's certificate, made with openssl."""

import subprocess

STORE_PASSWORD = "changeit"


class Certificates:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self.ca, self.certificate, self.key = (folder / name for name in ("ca.pem", "server.pem", "server.key"))
        new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
        self._run(f"{new} -subj /CN=authority -keyout ca.key -out ca.pem")
        self._run(
            f"{new} -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
            " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
        )

    def _run(self, command):
        subprocess.run(command.split(), cwd=self._folder, check=True, capture_output=True)

    def for_proxy(self):
        return {"certificate": str(self.certificate), "key": str(self.key)}

    def for_spark(self):
        self._run(
            f"openssl pkcs12 -export -in server.pem -inkey server.key -out key.p12 -passout pass:{STORE_PASSWORD}"
        )
        return {
            "hive.server2.use.SSL": "true",
            "hive.server2.keystore.path": self._folder / "key.p12",
            "hive.server2.keystore.password": STORE_PASSWORD,
        }

    def for_zookeeper(self):
        """It asks for a client's certificate, but also does without."""
        store = self._folder / "store.pem"
        store.write_text(self.key.read_text() + self.certificate.read_text())
        return {"ssl.keyStore.location": store, "ssl.trustStore.location": self.ca, "ssl.clientAuth": "want"}

    def for_jdbc(self):
        store = self._folder / "trust.p12"
        if not store.exists():
            self._run(f"keytool -importcert -noprompt -file ca.pem -keystore trust.p12 -storepass {STORE_PASSWORD}")
        return f";ssl=true;sslTrustStore={store};trustStorePassword={STORE_PASSWORD}"
