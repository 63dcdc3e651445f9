"""Reads changed files, language by language, for edits that fake a pass; see `check.py`."""
