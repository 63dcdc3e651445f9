"""Follows Codex and Claude Code by reading the JSONL transcripts that they write."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ....supervisor.model.enums import Source
from ... import values
from ...settings import Listed
from ..table import Adapter, Context, SourceTable


class TranscriptsTable(SourceTable):
    name = "transcripts"

    paths: Annotated[list[Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]], Listed]

    def patterns(self, relative_to: Path) -> list[Path]:
        return [Path(values.written_folder(path, relative_to)).absolute() for path in self.paths]

    def adapters(self, context: Context) -> Iterator[Adapter]:
        from .agent import TranscriptAgent

        paths = self.patterns(context.config_dir)
        yield Adapter(Source.TRANSCRIPT, partial(TranscriptAgent, paths, context.daemon_ready))
