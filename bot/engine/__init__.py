"""Runs the rules on each watch, stores each step, and does the work that a step asks for."""
