"""Webhooks become runs: verify, commit, answer, and only then work."""
