"""Derives the fleet's secrets. The broker learns passwords, but never a signing key."""

import hmac

_SIGNATURE = 64


def _derive(key: str, purpose: str) -> str:
    return hmac.new(key.encode(), purpose.encode(), "sha256").hexdigest()


def node_key(fleet_key: str, node_id: str, salt: str) -> str:
    return _derive(fleet_key, f"node {node_id} {salt}")


def password(key: str) -> str:
    return _derive(key, "broker")


class Signer:
    """A signature covers the message's kind, so it cannot be replayed as another or sent back."""

    def __init__(self, key: str) -> None:
        self._key = _derive(key, "signing").encode()

    def _signature(self, kind: str, body: bytes) -> bytes:
        return hmac.digest(self._key, kind.encode() + b"\n" + body, "sha256").hex().encode()

    def sign(self, kind: str, body: bytes) -> bytes:
        return self._signature(kind, body) + body

    def verify(self, kind: str, message: bytes) -> bytes:
        """Returns the body, or no bytes if the signature is wrong."""
        signature, body = message[:_SIGNATURE], message[_SIGNATURE:]
        return body if hmac.compare_digest(signature, self._signature(kind, body)) else b""
