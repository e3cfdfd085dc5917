"""People who talk to an agent from a messenger."""
