"""`coverage LEDGER`: whether a ledger bears out its claims. It needs no config and no daemon."""

import json
import sys

from ...supervisor.coverage.ledger import MOST_BYTES
from ...supervisor.coverage.parsing import Invalid, parse
from ...supervisor.coverage.result import refusal, result
from ...supervisor.model.evidence import Flaw
from ..setup.output import say, show


def coverage(path: str, as_json: bool) -> int:
    as_json = as_json or not sys.stdout.isatty()
    try:
        found = result(parse(_read(path)))
    except Invalid as invalid:
        errors = [say("coverage.flaw", flaw=flaw) for flaw in invalid.flaws]
        if more := invalid.count - len(errors):
            errors.append(say("coverage.more_flaws", more=more))
        if as_json:
            show(json.dumps(refusal(errors)))
        show("\n".join(errors), is_error=True)
        return 2
    show(json.dumps(found, check_circular=False) if as_json else say("coverage.report", **found))
    return 0 if found["all_claims_satisfied"] else 1


def _read(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Invalid(Flaw("", "unreadable", path, error.strerror or "")) from None
