"""Checks that a claim to have reviewed everything has evidence for each item and dimension."""
