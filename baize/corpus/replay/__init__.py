"""Runs cases through the real loop with a candidate, where no write can leave."""
