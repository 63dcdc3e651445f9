"""Finds friction that recurs in the journal, and suggests remedies that are safe to publish."""
