"""Baize: a sidecar agent runtime whose writes wait for a person."""
