"""Parses and carries out the verbs, in the same way for every front end."""
