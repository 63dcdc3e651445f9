"""Connects a gateway and its nodes through NATS. `link` and `certificates` need the extra."""
