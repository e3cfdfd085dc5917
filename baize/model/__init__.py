"""The client of an OpenAI-compatible chat model."""
