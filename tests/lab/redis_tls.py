"""A real Redis server that speaks only TLS."""

import subprocess
from pathlib import Path

from farm.lab.services import Redis


class RedisWithTls(Redis):
    """Its certificate is for `localhost` alone, and is its own authority."""

    @property
    def certificate(self) -> Path:
        return self.folder / "certificate.pem"

    @property
    def url(self) -> str:
        return f"rediss://:{self.password}@localhost:{self.port}/0"

    def _prepare(self) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        command = ["openssl", "req", "-x509", *key, *names, "-out", str(self.certificate)]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        super()._prepare()
        with (self.folder / "redis.conf").open("a") as settings:
            settings.write(f"port 0\ntls-port {self.port}\ntls-auth-clients no\n")
            settings.write(f"tls-cert-file {self.certificate}\ntls-key-file key.pem\n")
