"""From friction that recurs in the journal to candidates that are safe to publish."""
