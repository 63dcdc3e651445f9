"""What a source of threads declares: its keys in the config, and how its adapters are built."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

from ...supervisor.model.enums import Source
from ..settings import Table
from . import Agent, Observer

LOCAL = "gateway:local"  # this machine's host id


class Context(NamedTuple):
    config_dir: Path
    state_dir: Path
    daemon_ready: asyncio.Event  # Codex's daemon sees most, and so claims its threads first


class Adapter(NamedTuple):
    source: Source
    make: Callable[[Observer], Agent]
    host: str = LOCAL
    shares_our_files: bool = True


class SourceTable(Table):
    """A source's section of the config. Its fields are the keys."""

    name: ClassVar[str]  # the section's
    always: ClassVar[bool] = False  # it also runs without its section

    @abstractmethod
    def adapters(self, context: Context) -> Iterator[Adapter]:
        """Import the adapter's module in here, so that only a configured source is loaded."""
