"""The running process: it builds the parts that the config names, and keeps them going."""
