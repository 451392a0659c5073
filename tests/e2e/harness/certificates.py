"""A private certificate authority, and server contexts with its certificates."""

import ipaddress
import ssl
import uuid
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _host(text):
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


class Authority:
    """`path` is the file that a client must trust."""

    def __init__(self, folder):
        self._label = f"ca-{uuid.uuid4().hex}"
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / f"{self._label}.pem"
        self.path.write_bytes(self._sign(self._label, self._key, x509.BasicConstraints(True, 0), 1))

    def _sign(self, subject, key, extension, days_left):
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder()
            .issuer_name(_name(self._label))
            .subject_name(_name(subject))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=30))
            .not_valid_after(now + timedelta(days=days_left))
            .add_extension(extension, critical=True)
            .sign(self._key, hashes.SHA256())
            .public_bytes(PEM)
        )

    def server(self, host="127.0.0.1", days_left=1):
        key = ec.generate_private_key(ec.SECP256R1())
        chain = self.path.with_name(f"server-{uuid.uuid4().hex}.pem")
        chain.write_bytes(
            self._sign("server", key, x509.SubjectAlternativeName([_host(host)]), days_left)
            + key.private_bytes(
                PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(chain)
        return context
