"""The `[history]` table."""

import math
import re
from typing import Annotated

from pydantic import BeforeValidator

from . import values
from .tables import Table

SHORTEST = 7 * 86400  # the board shows a week, and a chat may deliver an event again for a day


def _keep(value: object) -> float:
    if re.fullmatch(r"for[-_ ]?ever|always", str(value).strip().lower()):
        return math.inf
    try:
        seconds = values.seconds(value)
    except ValueError:
        seconds = 0
    if seconds < SHORTEST:
        raise ValueError('needs a duration from "7d" to "366d", or "forever"')
    return seconds


class HistoryTable(Table):
    keep: Annotated[float, BeforeValidator(_keep)] = 30 * 86400
