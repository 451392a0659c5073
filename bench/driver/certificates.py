"""Makes a throwaway RSA-2048 chain for 127.0.0.1, shaped like a public service's."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.driver.process import output_of

AUTHORITY = ("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")
SERVER = (
    "basicConstraints=critical,CA:FALSE",
    "extendedKeyUsage=serverAuth",
    "subjectAltName=IP:127.0.0.1",
)


@dataclass(frozen=True)
class Certificates:
    ca: Path  # The root alone: what clients trust.
    chain: Path  # The server's certificate, then the intermediate.
    key: Path


@cache
def certificates(directory: Path) -> Certificates:
    root = _issue(directory / "root.pem", AUTHORITY, issuer=None)
    intermediate = _issue(directory / "intermediate.pem", AUTHORITY, issuer=root)
    server = _issue(directory / "server.pem", SERVER, issuer=intermediate)
    chain = directory / "chain.pem"
    chain.write_text(server.read_text() + intermediate.read_text())
    return Certificates(ca=root, chain=chain, key=_key_of(server))


def _key_of(certificate: Path) -> Path:
    return certificate.with_suffix(".key")


def _issue(path: Path, extensions: tuple[str, ...], issuer: Path | None) -> Path:
    command: list[str | Path] = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc"]
    command += ["-subj", f"/CN=weir benchmark {path.stem}", "-out", path, "-keyout", _key_of(path)]
    if issuer:
        command += ["-CA", issuer, "-CAkey", _key_of(issuer)]
    for extension in extensions:
        command += ["-addext", extension]
    output_of(command)
    return path
