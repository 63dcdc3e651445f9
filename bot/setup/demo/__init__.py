"""`demo`, and the real Codex with a scripted model that the tests share with it."""
