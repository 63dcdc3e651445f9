"""The OS keyring, asked from a process of its own: it can hang, and its libraries are heavy."""

import json
import subprocess
import sys
from collections.abc import Iterable, Mapping

PATIENCE = 20  # for a person to unlock it


class KeyringTrouble(Exception):
    """Its text is `missing`, `locked`, `silent`, or else the name of the library's error."""


def probe() -> None:
    """Raises if this session has no keyring. Unlocks nothing."""
    _ask("", {})


def read(service: str, names: Iterable[str]) -> dict[str, str | None]:
    return _ask(service, dict.fromkeys(names))


def write(service: str, values: Mapping[str, str]) -> None:
    if _ask(service, values) != values:
        raise KeyringTrouble("missing")


def _ask(service: str, values: Mapping[str, str | None]) -> dict[str, str | None]:
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__],
            input=json.dumps([service, values]).encode(),
            capture_output=True,
            timeout=PATIENCE,
        )
        reply = json.loads(done.stdout)
    except (subprocess.TimeoutExpired, OSError, ValueError):
        raise KeyringTrouble("silent") from None
    if isinstance(reply, str):
        raise KeyringTrouble(reply)
    return reply


def _answer(service: str, values: dict[str, str | None]) -> dict[str, str | None] | str:
    """Runs in the child process. Stores the values that are given, and reads all back."""
    import keyring
    from keyring.errors import KeyringLocked

    try:
        if keyring.get_keyring().priority < 1:  # there is none, or only a plain file
            return "missing"
        for name, value in values.items():
            if value:
                keyring.set_password(service, name, value)
        return {name: keyring.get_password(service, name) for name in values}
    except KeyringLocked:
        return "locked"
    except Exception as error:  # each backend has its own, and their texts may quote a value
        return type(error).__name__


if __name__ == "__main__":
    print(json.dumps(_answer(*json.load(sys.stdin))))
