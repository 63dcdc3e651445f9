"""`coverage LEDGER`: whether a ledger bears out its claims. It needs no config and no daemon."""

import json
import os
import sys
from typing import TextIO

from ...supervisor.coverage.ledger import MOST_BYTES
from ...supervisor.coverage.parsing import Invalid, parse
from ...supervisor.coverage.result import refusal, result
from ...supervisor.model.evidence import Flaw


def coverage(arguments: list[str], as_json: bool) -> int:
    as_json = as_json or not sys.stdout.isatty()
    try:
        found = result(parse(_read(arguments)))
    except Invalid as invalid:
        errors = [_say("flaw", flaw=flaw) for flaw in invalid.flaws]
        if more := invalid.count - len(errors):
            errors.append(_say("more_flaws", more=more))
        if as_json:
            _show(json.dumps(refusal(errors)), sys.stdout)
        _show("\n".join(errors), sys.stderr)
        return 2
    text = json.dumps(found, check_circular=False) if as_json else _say("report", **found)
    _show(text, sys.stdout)
    return 0 if found["all_claims_satisfied"] else 1


def _read(arguments: list[str]) -> bytes:
    arguments = arguments[arguments[:1] == ["--"] :]
    if len(arguments) != 1:
        raise Invalid(Flaw("", "usage"))
    try:
        with open(0 if arguments == ["-"] else arguments[0], "rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Invalid(Flaw("", "unreadable", arguments[0], error.strerror or "")) from None


def _say(block: str, **facts: object) -> str:
    from ...templates.words import say  # which a valid ledger's JSON does without

    return say(f"coverage.{block}", **facts)


def _show(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:
        # Left to the caller, a reader that had enough would turn any verdict into exit 0.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
