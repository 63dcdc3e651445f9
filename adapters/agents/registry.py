"""The sources that a config can name, besides Codex's app-servers, which are its `endpoints`.

To add one, make a folder with a `SourceTable` in its `__init__.py` and an `Agent` in its
`agent.py`, list the table below, and name the source in the `Source` enum.
"""

from .hooks import HooksTable
from .screens import OlyTable, TmuxTable
from .table import SourceTable
from .transcripts import TranscriptsTable

SOURCES: tuple[type[SourceTable], ...] = (HooksTable, TranscriptsTable, TmuxTable, OlyTable)
