"""Where a Codex app-server listens."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..installed import codex_home

UNIX = "unix://"


def default_socket(home: Path) -> Path:
    return home / "app-server-control" / "app-server-control.sock"


@dataclass(frozen=True)
class Endpoint:
    url: str = UNIX  # with no path, it means the user's own daemon
    token: str | None = field(default=None, repr=False)

    @property
    def socket(self) -> Path | None:
        if not self.url.startswith(UNIX):
            return None
        path = self.url.removeprefix(UNIX)
        return Path(os.path.expanduser(path)) if path else default_socket(codex_home())

    def __str__(self) -> str:
        return str(self.socket or self.url)
