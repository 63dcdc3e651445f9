"""Moved to `watchdog`."""

AT_ONCE = 20  # this many repeats are a loop, however quickly they came
