"""Phrases by name: `say("pages.headline", ...)` renders the block `headline` of `pages.j2`."""

import re
from datetime import datetime, tzinfo
from functools import cache
from pathlib import Path

import jinja2
from jinja2.runtime import Context

from ..supervisor.coverage.sweeping import claims_everything
from . import untrusted
from .compiled import CompiledTemplates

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


def _without_setup(command: str) -> str:
    """From the program's own name on, which a short label would otherwise cut off."""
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


FOLDER = Path(__file__).parent
# Nothing here is markup: each chat escapes the finished text for itself.
_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER),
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
    without_setup=_without_setup,
)
_environment.tests.update(sweeping=claims_everything)  # pyright: ignore
_environment.globals.update(say=say)  # pyright: ignore[reportCallIssue, reportArgumentType]
