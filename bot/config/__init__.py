"""The config file and the secrets beside it."""
