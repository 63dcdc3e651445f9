"""Reads and checks the config file and the secrets beside it."""
