"""The rules. Nothing here does I/O or reads a clock: callers hand in a `Moment`."""
