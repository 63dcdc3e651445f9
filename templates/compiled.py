"""Compiled templates, kept where Python keeps its own bytecode and trusted as that is."""

import pickle
import sys
from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Jinja's default is the temp folder, where an agent could plant code for us to run.

    A file serves only the text that it was made from. Without one, we only start more slowly.
    """

    def __init__(self, folder: Path) -> None:
        pattern = f"%s.{sys.implementation.cache_tag}.jinja-{jinja2.__version__}"
        super().__init__(str(folder / "__pycache__"), pattern)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # Python makes the folder only where bytecode is welcome
            super().dump_bytecode(bucket)
