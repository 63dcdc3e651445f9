"""Makes the NATS server's certificate and its config, which gives each party its own subjects."""

import ipaddress
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from . import keys, subjects

SERVER, SERVER_KEY, AUTHORITY = "server.pem", "server-key.pem", "ca.pem"
CERTIFICATE_LIFE = timedelta(days=3650)


def _user(name: str, key: str, publish: list[str], subscribe: list[str]) -> dict[str, object]:
    permissions: dict[str, object] = {
        "publish": {"allow": publish},
        "subscribe": {"allow": [*subscribe, f"{subjects.inbox(name)}.>"]},
    }
    if name != subjects.GATEWAY:
        permissions["allow_responses"] = True  # one to each request that it is sent
    return {"user": name, "password": keys.password(key), "permissions": permissions}


def _listen(host: str, port: int) -> str:
    """A server that is only ever reached through loopback listens nowhere else."""
    with suppress(ValueError):
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        if address.is_loopback:
            return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
    return f"0.0.0.0:{port}"


def render(host: str, port: int, folder: Path, fleet_key: str, node_keys: Mapping[str, str]) -> str:
    gateway = _user(
        subjects.GATEWAY,
        fleet_key,
        [subjects.down("*", "*"), "$JS.API.>", "$JS.ACK.>"],
        [subjects.hello("*"), subjects.delivered("*")],
    )
    nodes = [
        _user(
            subjects.user(node),
            key,
            [subjects.up(node), subjects.hello(node)],
            [subjects.down(node, "*")],
        )
        for node, key in node_keys.items()
    ]
    settings = {
        "listen": _listen(host, port),
        "ping_interval": "15s",
        "tls": {
            "cert_file": str(folder / SERVER),
            "key_file": str(folder / SERVER_KEY),
            "timeout": 10,
        },
        "jetstream": {"store_dir": str(folder / "streams")},
        "authorization": {"timeout": 10, "users": [gateway, *nodes]},
    }
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _address(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def certificates(host: str) -> dict[str, str]:
    """Returns each file's text by its name. The authority's own key is thrown away."""
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, now = _name("Threadwarden fleet"), datetime.now(UTC)

    def certificate(
        subject: x509.Name, holder: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> str:
        builder = x509.CertificateBuilder(
            issuer,
            subject,
            holder.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + CERTIFICATE_LIFE,
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(holder.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        )
        for extension in (*extensions, *identifiers):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        signed = builder.sign(signer, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM).decode()

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    return {
        AUTHORITY: certificate(issuer, signer, x509.BasicConstraints(True, 0), signs_certificates),
        SERVER_KEY: key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode(),
        # It is written last, since its presence means that all three are there.
        SERVER: certificate(
            _name("Threadwarden broker"),
            key,
            x509.BasicConstraints(False, None),
            x509.SubjectAlternativeName([_address(host)]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        ),
    }


def is_for_host(certificate: str, host: str) -> bool:
    extensions = x509.load_pem_x509_certificate(certificate.encode()).extensions
    return _address(host) in extensions.get_extension_for_class(x509.SubjectAlternativeName).value
