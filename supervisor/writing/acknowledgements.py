"""Moved to `deltas`."""

from . import deltas

candidate = deltas.possible_acknowledgement
