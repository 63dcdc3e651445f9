"""`[[endpoints]]`: a Codex app-server at a URL, or one behind a command."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, model_validator

from ...adapters.catalog.records import host_id
from .tables import Table, keyword
from .values import written_folder

_SERVER = ("app-server", "--listen", "stdio://")
_Argument = Annotated[str, StringConstraints(strip_whitespace=False)]


class EndpointTable(Table):
    id: Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=4096)]
    label: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    transport: Annotated[Literal["stdio-proxy", "websocket"] | None, keyword("-")] = None
    url: str | None = None
    auth_token_env: str | None = None
    command: Annotated[str, Field(min_length=1)] | None = None
    args: list[_Argument] | None = None
    cwd: Annotated[str, Field(min_length=1)] | None = None

    @property
    def host_id(self) -> str:
        return host_id("gateway", self.id)

    def program(self, folder: Path) -> tuple[list[str], Path]:
        """A stdio-proxy's command line, and where it runs. `folder` is the config's."""
        arguments = _SERVER if self.args is None else self.args
        command = [os.path.expanduser(self.command or ""), *arguments]
        return command, Path(written_folder(self.cwd or ".", folder))

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("needs either `url` or `command`, and not both")
        kind, key, others = (
            ("stdio-proxy", "command", ["auth_token_env"])
            if self.url is None
            else ("websocket", "url", ["args", "cwd"])
        )
        if self.transport not in (None, kind):
            raise ValueError(f'`{key}` goes with transport = "{kind}"')
        for other in others:
            if getattr(self, other) is not None:
                raise ValueError(f"`{other}` does not go with `{key}`; remove it")
        return self

    @model_validator(mode="after")
    def _known_scheme(self) -> Self:
        if self.url is None:
            return self
        if not self.url.startswith(("unix://", "ws://", "wss://")):
            raise ValueError("`url` needs to start with unix://, ws:// or wss://")
        if urlsplit(self.url).password:
            raise ValueError("`url` holds a secret; name its variable in `auth_token_env` instead")
        return self
