"""`hooks install`, `status` and `uninstall`: our entries in the agents' settings."""
