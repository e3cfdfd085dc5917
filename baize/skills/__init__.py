"""SKILL.md packs."""
