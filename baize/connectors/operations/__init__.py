"""An operation, whatever format described it, and how it becomes a tool."""
