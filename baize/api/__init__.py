"""The /v0 JSON routes."""
