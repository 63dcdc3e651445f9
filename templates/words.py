"""Phrases by name: `say("pages.headline", ...)` renders the block `headline` of `pages.j2`."""

import pickle
import re
import sys
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import cache
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket
from jinja2.runtime import Context

from . import untrusted

_SETUP = re.compile(r"^(?:\w+=[^\s'\"]* +)*(?:[/~][^\s'\"]*/)?")


def duration(seconds: float) -> str:
    whole = max(0, round(seconds))
    if whole < 60:
        return f"{whole}s"
    days, hours, minutes = whole // 86400, whole // 3600 % 24, whole // 60 % 60
    parts = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "m")]
    return " ".join(f"{count}{unit}" for count, unit in parts if count)


def _when(at: float, zone: tzinfo, form: str = "%a %H:%M") -> str:
    return datetime.fromtimestamp(at, zone).strftime(form)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _ending(text: str, most: int) -> str:
    return text if len(text) <= most else f"…{text[-most:]}"


def _both_ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…\n…{text[-most // 2 :]}"


def _without_setup(command: str) -> str:
    """Drop leading variables and folders, so that a short label still shows the program's name."""
    return _SETUP.sub("", command)


def say(name: str, /, **facts: object) -> str:
    file, _, block = name.replace("-", "_").partition(".")
    template = _template(file)
    # `template.new_context` takes longer than most phrases do: it copies a chain of globals.
    context = Context(_environment, {**_environment.globals, **facts}, template.name, {})
    return "".join(template.blocks[block](context)).strip()


@cache
def _template(file: str) -> jinja2.Template:
    return _environment.get_template(f"{file}.j2")


def preload(*files: str) -> None:
    """Compile now, so that the first page does not wait for it."""
    for file in files:
        _template(file)


def add_folder(folder: Path) -> None:
    """Lets `say` find the template that lies in this folder and has the folder's name."""
    ADDED.add(folder.name)
    _loader.searchpath.append(str(folder))


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Caches compiled templates in `__pycache__`, which is trusted as Python's bytecode is.

    Jinja's default is the temp folder, where an agent could plant code for us to run.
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


FOLDER = Path(__file__).parent
ADDED: set[str] = set()
_loader = jinja2.FileSystemLoader(FOLDER)
# Nothing here is markup: each chat escapes the finished text for itself.
_environment = jinja2.Environment(
    loader=_loader,
    bytecode_cache=CompiledTemplates(FOLDER),
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_environment.filters.update(
    duration=duration,
    when=_when,
    count=_count,
    label=untrusted.label,
    safe_text=untrusted.safe,
    ending=_ending,
    both_ends=_both_ends,
    without_setup=_without_setup,
)
_environment.globals.update(say=say)  # pyright: ignore[reportCallIssue, reportArgumentType]
