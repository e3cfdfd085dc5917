"""Judges a run by its tool timeline. Pure functions: no server, database, network or model."""
