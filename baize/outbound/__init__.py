"""Pooled HTTP with deadlines and size limits."""
