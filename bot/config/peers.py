"""The `[peers]` and `[a2a]` tables: what other agents may do."""

from typing import Annotated

from pydantic import Field

from .tables import Number, Table


class PeersTable(Table):
    allow_raw_transcripts: bool = False
    allow_write_controls: bool = False


class A2aTable(Table):
    port: Annotated[Number, Field(ge=0, le=65535)] = 8738  # 0 takes any that is free
