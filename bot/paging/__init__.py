"""Turns the rules' effects into chat messages, and sends each through the outbox."""
