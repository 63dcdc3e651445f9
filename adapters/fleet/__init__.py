"""Connects a gateway and its nodes through NATS, with the libraries of the `fleet` extra."""
