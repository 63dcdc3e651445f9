"""`[transcripts]`: the files and folders to follow."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from .tables import Listed, Table
from .values import written_folder


class TranscriptsTable(Table):
    paths: Annotated[list[Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]], Listed]

    def patterns(self, relative_to: Path) -> list[Path]:
        return [Path(written_folder(path, relative_to)).absolute() for path in self.paths]
