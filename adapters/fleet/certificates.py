"""Issues the broker's certificate, from a private authority whose key is then thrown away."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFE = timedelta(days=3650)


@dataclass(frozen=True)
class Certificates:
    authority: str
    server: str
    server_key: str


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _address(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def issue(host: str) -> Certificates:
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
            now + LIFE,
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
    return Certificates(
        certificate(issuer, signer, x509.BasicConstraints(True, 0), signs_certificates),
        certificate(
            _name("Threadwarden broker"),
            key,
            x509.BasicConstraints(False, None),
            x509.SubjectAlternativeName([_address(host)]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        ),
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode(),
    )


def names(certificate: str, host: str) -> bool:
    extensions = x509.load_pem_x509_certificate(certificate.encode()).extensions
    return _address(host) in extensions.get_extension_for_class(x509.SubjectAlternativeName).value
