"""What needs a person, when it pages, and the morning summary."""
