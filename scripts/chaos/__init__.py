"""Puts a real server through faults, a long steady load and hostile input. See docs/reliability.md."""
