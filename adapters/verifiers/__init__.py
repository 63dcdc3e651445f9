"""Runs a contract's checks and decides whether a pass can be trusted; see `verification.py`."""
