"""The certificate by which an OPC UA client knows this server."""

import hashlib
import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from ....models.archive import replacing
from ....models.settings import Settings

# A PLC trusts one certificate, so one that ran out after a year would stop the line.
_DAYS = 20 * 365


def own_certificate(settings: Settings, uri: str, host: str) -> tuple[Path, Path]:
    """A self-signed certificate and its private key, made on first use and then kept."""
    stem = hashlib.sha256(f"{uri} {host}".encode()).hexdigest()[:12]
    certificate = settings.folder("opcua") / f"{stem}.der"
    key = certificate.with_suffix(".pem")
    if not (certificate.exists() and key.exists()):
        names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(uri)]
        names.append(x509.DNSName(socket.gethostname()))
        with suppress(ValueError):
            names.append(x509.IPAddress(ip_address(host)))
        private = cert_gen.generate_private_key()
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        made = cert_gen.generate_self_signed_app_certificate(
            private, "Sparsight", {}, names, uses, days=_DAYS
        )
        key.touch(mode=0o600)
        key.write_bytes(cert_gen.dump_private_key_as_pem(private))
        with replacing(certificate) as file:
            file.write(made.public_bytes(Encoding.DER))
    return certificate, key
