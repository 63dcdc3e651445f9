"""A2A tokens. Only hashes are kept, since a sandboxed agent can read the state folder."""

import hmac
import json
import re
import secrets
from contextlib import suppress
from pathlib import Path

from ..loopback import digest
from .identity import Peer

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


class Tokens:
    """Each token has a file that is read at every request, so that no change needs a restart."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "a2a"

    def issue(self, name: str, thread: str | None, outside: bool) -> str:
        """Replaces any earlier token of that name."""
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        token, draft = secrets.token_urlsafe(32), self._folder / f"{name}.new"
        draft.write_text(json.dumps({"hash": digest(token), "thread": thread, "outside": outside}))
        draft.replace(draft.with_suffix(".json"))
        return token

    def revoke(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            (self._folder / f"{name}.json").unlink()
            return True
        return False

    def holders(self) -> dict[str, Peer]:
        """Returns the holders by the hashes of their tokens."""
        found = {}
        for file in sorted(self._folder.glob("*.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                kept = json.loads(file.read_text())
                found[str(kept["hash"])] = Peer("a2a", file.stem, kept["thread"], kept["outside"])
        return found

    def holder(self, token: str) -> Peer | None:
        given = digest(token).encode()
        holders = self.holders().items()
        return next((p for known, p in holders if hmac.compare_digest(known.encode(), given)), None)
